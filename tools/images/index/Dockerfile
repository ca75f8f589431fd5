# A package index with the hooks' locked libraries, at http://HOST:8080/, for hooks that run on a bare image.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
COPY hooks/requirements/cloud.txt /tmp/
WORKDIR /index
RUN pip download --no-cache-dir --require-hashes -r /tmp/cloud.txt \
    && for wheel in *.whl; do \
        project=$(echo "${wheel%%-*}" | tr 'A-Z_.' 'a-z--') && mkdir "$project" && mv "$wheel" "$project" || exit; \
    done
USER 1000:1000
CMD ["python3", "-m", "http.server", "8080"]
