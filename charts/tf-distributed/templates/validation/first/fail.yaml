{{- /* Helm renders the deepest file first. So this one runs before all others, and they may trust the values. */}}
{{- with include "tf-distributed.problems" . | splitList "\n" | compact | uniq }}
  {{- fail (print "\n" (join "\n" .)) }}
{{- end }}
