# The hooks' libraries, so that no pod has to install them. Their code comes from the chart, in a ConfigMap.
ARG BASE_IMAGE=python:3.11.13-slim-bookworm
FROM ${BASE_IMAGE}
COPY hooks/requirements/*.txt /tmp/requirements/
RUN for list in /tmp/requirements/*.txt; do pip install --no-cache-dir --require-hashes -r "$list" || exit; done \
    && rm -r /tmp/requirements
USER 1000:1000
