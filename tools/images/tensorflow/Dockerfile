# Takes the place of the official tensorflow/tensorflow image where nothing can be pulled. Like that one, it holds
# TensorFlow and its requirements alone, and has no user with the chart's uid.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN pip install --no-cache-dir tensorflow-cpu==2.22.0
