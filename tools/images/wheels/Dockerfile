# Packages that a user's program asks for in setup.packages, at http://HOST:8080/, for PIP_FIND_LINKS.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
WORKDIR /wheels
# tf-keras requires `tensorflow`, which the image that it is installed over has by another name.
RUN pip download --no-cache-dir scikit-learn==1.9.1 keras==3.16.0 \
    && pip download --no-cache-dir --no-deps tf-keras==2.22.0
USER 1000:1000
