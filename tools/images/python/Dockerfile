# Takes the place of the official python image where nothing can be pulled, and is the base of all local images.
FROM scratch
ADD .local/images/debian.tar /
RUN python3 -m venv /usr/local
# The metadata address is the embedded cluster's own (tools/cluster/node.sh), never the cloud's.
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 \
    GCE_METADATA_HOST=10.244.0.1:8169 GCE_METADATA_IP=10.244.0.1:8169
CMD ["python3"]
