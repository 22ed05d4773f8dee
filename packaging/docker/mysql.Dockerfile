# idgen on the official MySQL image, installed when a new data directory is made.
# From the top of the source tree:
#   docker build -f packaging/docker/mysql.Dockerfile --build-arg BASE=mysql:9.7 .
# Oracle Linux's own repositories have the client library of one coordinator, PostgreSQL.

ARG BASE=mysql:8.4

FROM $BASE AS build
RUN microdnf install -y gcc make binutils perl-interpreter 'perl(File::Basename)' openssl-devel libpq-devel
WORKDIR /idgen
COPY Makefile idgen.control LICENSE ./
COPY packaging packaging
COPY sql sql
COPY src src
ARG UNLISTED=
RUN make -j"$(nproc)" install-mysql DESTDIR=/staged && strip --strip-debug $(find /staged -name '*.so') && \
	install -D -m 644 LICENSE /staged/usr/share/licenses/idgen/LICENSE && \
	packaging/docker/install-at-first-start mysql /staged

FROM $BASE
RUN microdnf install -y libpq && microdnf clean all
COPY --from=build /staged /
