# Takes the place of rclone's own image where nothing can be pulled.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY .local/conda/servers/bin/rclone /usr/local/bin/
ENV AWS_EC2_METADATA_DISABLED=true
