# Takes the place of the official pytorch/pytorch image where nothing can be pulled, with no user of the chart's uid.
# pip takes the CPU build if PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS offers one. The CUDA build is several GB larger.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
RUN pip install --no-cache-dir torch==2.13.0 numpy
