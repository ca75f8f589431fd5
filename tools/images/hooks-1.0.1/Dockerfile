# The libraries of xprofiler 1.0.1's hooks, for the test that upgrades from it.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN pip install --no-cache-dir 'google-auth[requests]' kubernetes
USER 1000:1000
