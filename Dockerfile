# One image for every role. Python 3.11 is the last that the oldest supported engines have wheels for.
FROM node:24-bookworm-slim AS node

FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/counterfarm \
    && /opt/counterfarm/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm
# Postgres is here as a target, git for campaigns on a repository, and Node for the sync engines.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git postgresql \
    && rm -rf /var/lib/apt/lists/*
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && useradd --uid 10001 --create-home counterfarm \
    && install --directory --owner=counterfarm /cache
COPY --from=build /opt/counterfarm /opt/counterfarm

ENV PATH=/opt/counterfarm/bin:$PATH COUNTERFARM_CACHE=/cache PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/counterfarm
ENTRYPOINT ["counterfarm"]
CMD ["--help"]
