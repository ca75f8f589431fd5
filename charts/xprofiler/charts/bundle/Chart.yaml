# Generated from hooks/ by `make generate`. Do not edit. That goes for this whole folder.
apiVersion: v2
name: bundle
description: The hooks' archives. They stand in a subchart so that a release does not store them twice.
type: library
version: 0.0.0
