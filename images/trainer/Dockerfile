# TensorFlow, with the TensorBoard package that tf.summary needs.
ARG BASE_IMAGE=python:3.11.13-slim-bookworm
FROM ${BASE_IMAGE}
ARG TENSORFLOW_SPEC=tensorflow-cpu==2.22.0
RUN pip install --no-cache-dir -- "${TENSORFLOW_SPEC}" tensorboard
USER 1000:1000
