# Packages that a user's program asks for in setup.packages, at http://HOST:8080/, for PIP_FIND_LINKS.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
WORKDIR /wheels
RUN pip download --no-cache-dir scikit-learn==1.9.1
USER 1000:1000
