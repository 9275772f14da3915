FROM python:3.15-slim AS build
WORKDIR /source
COPY .ci/locks/setup.txt .ci/locks/run.txt ./
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
RUN pip install --no-cache-dir --target /opt/tools -r setup.txt \
    && /opt/tools/bin/uv venv --python python /opt/gridq \
    && /opt/tools/bin/uv pip install --python /opt/gridq --require-hashes -r run.txt
COPY . .
RUN /opt/tools/bin/uv pip install --python /opt/gridq --no-deps --build-constraints setup.txt .

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home gridq
COPY --from=build /opt/gridq /opt/gridq
ENV PATH=/opt/gridq/bin:$PATH OPENBLAS_NUM_THREADS=1 GRIDQ_CACHE=/opt/gridq/cache
RUN gridq compile
USER 10001
EXPOSE 5006
# A static file, because asking for the page would start a session.
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:5006/static/js/bokeh.min.js').read()"]
ENTRYPOINT ["gridq", "serve", "--address", "0.0.0.0", "--no-browser"]
