# Unbuilt: no container engine has run this file yet.
# From the repository's root: docker build -f docs/deploy/Dockerfile -t jevmemory .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/jevmemory uv sync --frozen --no-dev --no-editable --compile-bytecode

FROM python:3.11-slim
COPY --from=build /opt /opt
RUN useradd --uid 10001 --create-home jevmemory && install -d -o jevmemory -m 700 /data
USER jevmemory
ENV PATH=/opt/jevmemory/bin:$PATH JEVMEMORY_HOME=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["jevmemory"]
CMD ["serve", "--host", "0.0.0.0"]
