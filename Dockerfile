# One image for the server, Ray's head and workers, and Locust.
FROM python:3.11-slim-bookworm

# Ray's workers would run at nice +15, and Ray would report its use to its makers.
ENV PYTHONUNBUFFERED=1 \
    RAY_worker_niceness=0 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9

# Wheels only, since the image has no compiler.
RUN --mount=target=/source --mount=type=cache,target=/root/.cache/pip \
    pip install --only-binary :all: --constraint /source/constraints.txt '/source[cluster]'

RUN useradd --uid 10001 --user-group --create-home sweepfarm \
    && install --directory --owner sweepfarm --group sweepfarm /results
USER 10001:10001
WORKDIR /home/sweepfarm

# The file stops Ray's head from probing cloud metadata addresses.
# The solver is compiled here, so that a new worker does not begin with it.
RUN echo '{}' > ray_bootstrap_config.yaml \
    && python -c 'from sweep_core.solver import warm_up; warm_up()'

CMD ["sweepfarm", "serve", "--host", "0.0.0.0"]
