# From the repository's root: docker build -f deploy/Dockerfile -t lastcall:0.1.0 .

ARG RUST_IMAGE=rust:1-slim-trixie
# The same Python in both. The first also has a linker.
ARG BUILD_IMAGE=python:3.13-trixie
ARG BASE_IMAGE=python:3.13-slim-trixie

FROM $RUST_IMAGE AS rust

FROM $BUILD_IMAGE AS build
COPY --from=rust /usr/local/cargo /usr/local/cargo
COPY --from=rust /usr/local/rustup /usr/local/rustup
ENV CARGO_HOME=/usr/local/cargo RUSTUP_HOME=/usr/local/rustup PATH=/usr/local/cargo/bin:$PATH
WORKDIR /source
COPY requirements/runtime.txt .
RUN pip install --no-cache-dir --no-compile --prefix /install --ignore-installed --requirement runtime.txt \
    && find /install \( -name '*.c' -o -name '*.pyx' -o -name '*.pxd' \) -delete \
    && find /install -name '*.so' -exec strip --strip-debug {} +
COPY . .
RUN pip install --no-cache-dir --no-compile --prefix /install --no-deps .

FROM $BASE_IMAGE
COPY --from=build /install /usr/local
# Leaves the bytecode of just what the daemons import, which a read-only file system could not cache.
RUN ["python", "-c", "import psutil, uvloop, lastcall.cli, lastcall.agent.daemon, lastcall.controller.daemon, lastcall.library.owner"]
USER 65532:65532
ENV HOME=/nonexistent
ENTRYPOINT ["lastcall"]
CMD ["run"]
