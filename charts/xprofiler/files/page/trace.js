// In the trace's frame, which fetches for itself and shows no errors: pass them to the page around it.

watchRequests((request, status, text) => parent.noteFailure?.(request, status, text));
