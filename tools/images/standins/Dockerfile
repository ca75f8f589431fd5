# tools/standins, for pods: `python3 -m tools.standins.NAME`. It also takes the place of Google's agent image.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY tools/standins/*.py /opt/standins/tools/standins/
RUN mkdir /opt/bin \
    && printf '#!/bin/sh\nexec python3 -m tools.standins.agent "$@"\n' >/opt/bin/proxy-forwarding-agent \
    && chmod 755 /opt/bin/proxy-forwarding-agent
ENV PYTHONPATH=/opt/standins
USER 1000:1000
