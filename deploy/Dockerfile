# Build from the root of the repository: docker build -f deploy/Dockerfile -t workyard .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
# Without bytecode, a read-only install would compile every library at every start.
ENV UV_PROJECT_ENVIRONMENT=/opt/workyard UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /source
# The libraries first, so that a change to the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim
# What the Graphviz in pygraphviz's wheel links to.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home workyard
COPY --from=build /opt/workyard /opt/workyard
ENV PATH=/opt/workyard/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /app
USER 10001:10001
CMD ["workyard", "worker"]
