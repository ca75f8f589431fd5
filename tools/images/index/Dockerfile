# A package index with the proxy's libraries as the hooks lock them, at http://HOST:8080/, for a bare hooks image.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY hooks/requirements/google.txt hooks/requirements/kubernetes.txt /tmp/
WORKDIR /index
RUN pip download --no-cache-dir --require-hashes -r /tmp/google.txt \
    && pip download --no-cache-dir --require-hashes -r /tmp/kubernetes.txt \
    && for wheel in *.whl; do \
        project=$(echo "${wheel%%-*}" | tr 'A-Z_.' 'a-z--') && mkdir "$project" && mv "$wheel" "$project" || exit; \
    done
USER 1000:1000
CMD ["python3", "-m", "http.server", "8080"]
