# idgen on the official MariaDB image, installed when a new data directory is made.
# From the top of the source tree:
#   docker build -f packaging/docker/mariadb.Dockerfile --build-arg BASE=mariadb:10.11 .

ARG BASE=mariadb:11.8

FROM $BASE AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc make perl libc6-dev libcrypt-dev libssl-dev \
	libmariadbd-dev libmariadb-dev zlib1g-dev libpq-dev libhiredis-dev libzookeeper-mt-dev
WORKDIR /idgen
COPY Makefile idgen.control LICENSE ./
COPY packaging packaging
COPY sql sql
COPY src src
ARG UNLISTED=
RUN make -j"$(nproc)" install-mariadb DESTDIR=/staged && strip --strip-debug $(find /staged -name '*.so') && \
	install -D -m 644 LICENSE /staged/usr/share/licenses/idgen/LICENSE && \
	packaging/docker/install-at-first-start mariadb /staged

FROM $BASE
RUN apt-get update && apt-get install -y --no-install-recommends \
		libpq5 '?name(^libhiredis[0-9.]+$)' '?name(^libzookeeper-mt[0-9t]+$)' && \
	rm -rf /var/lib/apt/lists/*
COPY --from=build /staged /
