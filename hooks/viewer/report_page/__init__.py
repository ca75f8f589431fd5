"""The page at <pathPrefix>/report/, which shows each session's verdict."""
