# JAX and its requirements alone, as `pip install jax` gives them, with no user of the chart's uid.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN pip install --no-cache-dir jax==0.10.2
