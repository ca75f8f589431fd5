# TensorBoard with XProf. TensorFlow is left out: it would cost 5 times the start-up CPU and memory.
ARG BASE_IMAGE=python:3.11.13-slim-bookworm

# The libraries that Graph Viewer draws with, which XProf would have each browser fetch from Google. It needs a Debian base.
FROM ${BASE_IMAGE} AS libraries
RUN apt-get update && apt-get install --yes --no-install-recommends --option=DPkg::Options::=--force-unsafe-io npm
COPY images/viewer/package.json images/viewer/package-lock.json /npm/
RUN cd /npm && npm ci --ignore-scripts --no-audit --cafile=/etc/ssl/certs/ca-certificates.crt && cd node_modules && mkdir /libraries \
    && cp @hpcc-js/wasm-graphviz/dist/index.js /libraries/graphviz.js \
    && cp @hpcc-js/wasm-graphviz/LICENSE /libraries/graphviz.LICENSE \
    && cp svg-pan-zoom/dist/svg-pan-zoom.min.js /libraries/svg-pan-zoom.js \
    && cp svg-pan-zoom/LICENSE /libraries/svg-pan-zoom.LICENSE

FROM ${BASE_IMAGE}
COPY --from=libraries libraries /opt/graph-libraries
COPY images/viewer/requirements.txt /tmp/
RUN pip install --no-cache-dir --require-hashes -r /tmp/requirements.txt && rm /tmp/requirements.txt
USER 1000:1000
CMD ["tensorboard", "--logdir=/logs", "--bind_all", "--port=9001"]
