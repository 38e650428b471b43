# For amd64 and arm64. See docs/container.md.
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY app app
COPY edge edge
COPY export export
COPY train train
RUN python -m venv /opt/pyraface && /opt/pyraface/bin/pip install --no-cache-dir --only-binary :all: ".[web,mqtt]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/pyraface /opt/pyraface
RUN useradd --uid 1000 --groups video --home-dir /data pyraface && install -d -o pyraface -m 700 /data
ENV PATH=/opt/pyraface/bin:$PATH PYRAFACE_HOME=/data
USER 1000
VOLUME /data
EXPOSE 8080
# It listens beyond loopback, so it does not start without PYRAFACE_TOKEN.
ENTRYPOINT ["pyraface"]
CMD ["serve", "--web", "8080", "--web-host", "0.0.0.0"]
