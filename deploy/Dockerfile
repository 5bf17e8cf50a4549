# From the repository's root: docker build -f deploy/Dockerfile -t lastcall:0.1.0 .

FROM rust:1-slim-trixie AS rust

FROM python:3.13-slim-trixie AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY requirements/runtime.txt .
RUN pip install --no-cache-dir --prefix /install --ignore-installed --requirement runtime.txt
COPY . .
RUN pip install --no-cache-dir --prefix /install --no-deps .

FROM python:3.13-slim-trixie
COPY --from=build /install /usr/local
# The base image ships no bytecode, and a read-only file system could not cache any.
RUN python -m compileall -q -x /site-packages/ /usr/local/lib/python3.13
USER 65532:65532
ENV HOME=/nonexistent
ENTRYPOINT ["lastcall"]
CMD ["run"]
