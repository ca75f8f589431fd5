# TensorBoard with XProf. TensorFlow is left out: it would cost 5 times the start-up CPU and memory.
ARG BASE_IMAGE=python:3.11.13-slim-bookworm
FROM ${BASE_IMAGE}
COPY images/viewer/requirements.txt /tmp/
RUN pip install --no-cache-dir --require-hashes -r /tmp/requirements.txt && rm /tmp/requirements.txt
USER 1000:1000
CMD ["tensorboard", "--logdir=/logs", "--bind_all", "--port=9001"]
