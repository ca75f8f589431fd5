# The nearest thing on PyPI to the chart's default image: the same release of the profile plugin.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN pip install --no-cache-dir tensorboard==2.22.0 tensorboard-plugin-profile==2.21.1
USER 1000:1000
