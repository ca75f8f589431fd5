{{/*
A hash of everything that running tasks cannot take a change of. It is in the names of the Jobs, most of whose spec cannot change: an upgrade
replaces all of them if the hash moves, and touches none if it does not. It renders the run's files and Jobs as a draft,
and parses them, so that a template's comments and layout do not count.
Usage: include "tf-distributed.generation" .
*/}}
{{- define "tf-distributed.generation" -}}
{{- if .draft }}draft{{ else if .knownGeneration }}{{ .knownGeneration }}{{ else }}
  {{- /*
  The protocol number stands for the hooks' code. After an upgrade, a replaced pod runs the new code beside pods that
  run the old. Raise the number when the two could not work together: when a message of hooks/run/messages.py, a field
  of plan.json, rules.json or setup.json, or a file that tasks share changes its meaning. Raising it restarts every run.
  */}}
  {{- $protocol := 2 }}
  {{- $draft := merge (dict "draft" true) . }}
  {{- $files := (include (print .Template.BasePath "/configmap.yaml") $draft | fromYaml).data }}
  {{- range $path, $_ := .Files.Glob "files/examples/*.py" }}
    {{- /* An example's docstrings, comments and blank lines do not count either. */}}
    {{- $code := regexReplaceAll `(?m)^ *"""(?s:.*?)"""$|(^ *|  )#.*$` (get $files (base $path)) "" }}
    {{- $_ := unset $files (base $path) }}
    {{- with splitList "\n" $code | compact }}{{ $_ := set $files (base $path) . }}{{ end }}
  {{- end }}
  {{- $seen := list $protocol $files .Values.scheduling.queue }}
  {{- range include (print .Template.BasePath "/run/job.yaml") $draft | splitList "\n---\n" | rest }}
    {{- $seen = append $seen (omit (fromYaml .).spec "suspend" "completions" "parallelism") }}
  {{- end }}
  {{- if not (include "tf-distributed.keepsPods" .) }}
    {{- $seen = append $seen (include "tf-distributed.rules" . | fromYaml).replicas }}
  {{- end }}
  {{- if include "tf-distributed.setup.hasSecrets" . }}
    {{- $seen = append $seen (include "tf-distributed.setup.json" (dict "root" . "whole" true)) }}
  {{- end }}
  {{- range .Values.setup.repositories }}
    {{- /* The branch may have moved, which no value shows. */}}
    {{- if .forceUpdate }}{{ $seen = append $seen $.Release.Revision }}{{ end }}
  {{- end }}
  {{- /* Every template asks, and all of them share this context. */}}
  {{- (set . "knownGeneration" (toJson $seen | sha256sum | trunc 8)).knownGeneration }}
{{- end }}
{{- end }}
