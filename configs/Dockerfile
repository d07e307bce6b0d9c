# From the repository's root:
#
#   docker build -f configs/Dockerfile -t daxpy .
#   docker run -p 127.0.0.1:8000:8000 -v daxpy:/data daxpy serve --host 0.0.0.0 --allow-anonymous
#
# With no arguments it listens on loopback, for containers that share its network.

FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY daxpy daxpy
COPY store store
COPY loadtest loadtest
RUN python -m venv /opt/daxpy && /opt/daxpy/bin/pip install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/daxpy /opt/daxpy
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home daxpy \
    && install -d -o daxpy -g daxpy -m 700 /data
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
# The bundled store's default directory is under the working one.
WORKDIR /data
ENV PATH=/opt/daxpy/bin:$PATH
EXPOSE 8000
ENTRYPOINT ["daxpy"]
CMD ["serve"]
