# Takes the place of the official nginx image where nothing can be pulled. Debian's is too old to follow DNS.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY .local/conda/servers/sbin/nginx /opt/nginx/sbin/
COPY .local/conda/servers/lib/libssl.so.3 .local/conda/servers/lib/libcrypto.so.3 /opt/nginx/lib/
ENV PATH=/opt/nginx/sbin:$PATH
STOPSIGNAL SIGQUIT
