# The Supervisor builds from this folder alone, so the wheel is put here first. See docs/container.md.
FROM python:3.11-slim-bookworm
COPY pyraface-*.whl /wheel/
# hadolint ignore=DL3013
RUN wheel="$(ls /wheel/*.whl)" && pip install --no-cache-dir --only-binary :all: "${wheel}[web,mqtt]"
COPY start.py /start.py
ENV PYRAFACE_HOME=/data
CMD ["python", "/start.py"]
