---
# Every step is a make target, which installs what it needs and runs on any Debian or Ubuntu.
name: idgen

"on":
  push:
    branches: [main]
    tags: [v*]
  pull_request:
  schedule:
    - cron: 17 2 * * *
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: debian:12
      options: --init --shm-size=1g
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: make test
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: build/output

  nightly:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    container:
      image: debian:12
      # The roots of other releases of Debian need mounts.
      options: --init --shm-size=1g --privileged
    strategy:
      fail-fast: false
      matrix:
        target:
          - test-versions
          - test-update
          - test-mysql
          - test-platforms
          - test-compilers test-el8
          - test-musl
          - test-arm64
          - test-patroni
          - test-packages test-autopkgtest
          - fuzz
          - torture PARTS=server IDS=5000000 FAULTS=100
          - torture-mysql IDS=1000000 FAULTS=30
    steps:
      - run: >-
          apt-get update && apt-get install -y --no-install-recommends
          bzip2 ca-certificates clang curl git libclang-rt-dev make
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # tests of an update build the earlier releases
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: make ${{ matrix.target }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ strategy.job-index }}
          path: |
            build/output
            build/roots/*/output
            build/roots/*/build/output

  debs:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    container: debian:${{ matrix.debian }}
    strategy:
      matrix:
        debian: [12, 13]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make dist deb
      - uses: actions/upload-artifact@v4
        with:
          name: debian-${{ matrix.debian }}
          path: |
            idgen-*.zip
            build/deb/*.deb

  rpms:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    container: almalinux:9
    strategy:
      matrix:
        postgres: [14, 15, 16, 17, 18]
    env:
      PGDG: https://download.postgresql.org/pub/repos/yum/reporpms
    steps:
      - run: |
          dnf install -y "$PGDG/EL-9-x86_64/pgdg-redhat-repo-latest.noarch.rpm"
          dnf install -y --enablerepo=crb gcc git make rpm-build krb5-devel openssl-devel \
            postgresql${{ matrix.postgres }}-devel
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make rpm PG_CONFIG=/usr/pgsql-${{ matrix.postgres }}/bin/pg_config
      - uses: actions/upload-artifact@v4
        with:
          name: el9-postgres-${{ matrix.postgres }}
          path: build/rpm/RPMS

  mysql-rpms:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    container: almalinux:${{ matrix.el }}
    strategy:
      matrix:
        el: [8, 9]
    steps:
      - run: >-
          dnf install -y gcc git make rpm-build libpq-devel openssl-devel
          perl-interpreter 'perl(File::Basename)'
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make rpm-mysql
      - uses: actions/upload-artifact@v4
        with:
          name: el${{ matrix.el }}-mysql
          path: build/rpm/RPMS

  images:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        bases:
          - postgres:14 postgres:14-alpine
          - postgres:15 postgres:15-alpine
          - postgres:16 postgres:16-alpine
          - postgres:17 postgres:17-alpine
          - postgres:18-trixie postgres:18-alpine
          - mariadb:10.11 mariadb:11.8
          - mysql:8.4 mysql:9.7
    steps:
      - uses: actions/checkout@v4
      - run: make test-images IMAGES='${{ matrix.bases }}'
      - run: >-
          docker images --format '{{.Repository}}:{{.Tag}}' 'idgen-*' |
          xargs docker save --output images.tar
      - uses: actions/upload-artifact@v4
        with:
          name: images-${{ strategy.job-index }}
          path: images.tar
