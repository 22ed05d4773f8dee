# idgen on the official PostgreSQL image: any major version, on Debian or Alpine.
# From the top of the source tree:
#   docker build -f packaging/docker/postgres.Dockerfile --build-arg BASE=postgres:17-alpine .
# With "--target extension" it gives an extension image for CloudNativePG instead.

ARG BASE=postgres:18

FROM $BASE AS build
RUN if command -v apk; then \
		apk add --no-cache gcc make musl-dev openssl-dev krb5-dev icu-dev hiredis-dev; \
	else \
		apt-get update && apt-get install -y --no-install-recommends gcc make libc6-dev libssl-dev libkrb5-dev \
			"postgresql-server-dev-$PG_MAJOR" libmariadb-dev zlib1g-dev libhiredis-dev libzookeeper-mt-dev; \
	fi
WORKDIR /idgen
COPY Makefile idgen.control LICENSE ./
COPY packaging packaging
COPY sql sql
COPY src src
RUN make -j"$(nproc)" install DESTDIR=/staged && strip --strip-debug $(find /staged -name '*.so') && \
	install -D -m 644 LICENSE /staged/usr/share/licenses/idgen/LICENSE

# CloudNativePG's layout. "system" has the coordinators' client libraries that its servers lack.
FROM build AS extension-files
RUN mkdir -p /extension/share /extension/system && \
	cp -R "/staged$(pg_config --pkglibdir)" /extension/lib && \
	cp -R "/staged$(pg_config --sharedir)/extension" /extension/share && \
	cp -R /staged/usr/share/licenses /extension && \
	for library in $(ldd /extension/lib/idgen_*.so | awk '$1 ~ /^lib(hiredis|zookeeper)/ { print $3 }'); do \
		package=$(dpkg-query --search "*/${library##*/}" | cut -d : -f 1) && \
		cp "$library" /extension/system && \
		install -D -m 644 -t "/extension/licenses/$package" "/usr/share/doc/$package/copyright" || exit; \
	done

FROM scratch AS extension
COPY --from=extension-files /extension /
USER 65532:65532

FROM $BASE
RUN if command -v apk; then \
		apk add --no-cache hiredis hiredis-ssl; \
	else \
		apt-get update && apt-get install -y --no-install-recommends \
			'?name(^libhiredis[0-9.]+$)' '?name(^libzookeeper-mt[0-9t]+$)' && \
		rm -rf /var/lib/apt/lists/*; \
	fi
COPY --from=build /staged /
