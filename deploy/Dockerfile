# For x86-64 or aarch64, on the CPU. From the repository's root: docker build -f deploy/Dockerfile -t pickline .
FROM python:3.12-slim
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/deploy/constraints.txt '/source[opcua,openvino]' \
    && useradd --uid 1000 --groups video,dialout pickline \
    && install -d -o pickline /line/state /cache
USER pickline
ENV CACHE_DIRECTORY=/cache
ENTRYPOINT ["pickline"]
CMD ["run", "/line/line.toml"]
