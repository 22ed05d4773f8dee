# As in PGDG's repository, the caller defines pgmajorversion and pginstdir:
#   rpmbuild -ba --define 'pgmajorversion 18' --define 'pginstdir /usr/pgsql-18' idgen.spec
%global sname idgen

# Enterprise Linux has hiredis only in EPEL.
%bcond_with redis

Summary:	Unique IDs for sharded systems in PostgreSQL
Name:		%{sname}_%{pgmajorversion}
Version:	0.3.0
Release:	1%{?dist}
License:	PostgreSQL
Source0:	%{sname}-%{version}.tar.gz
BuildRequires:	postgresql%{pgmajorversion}-devel gcc make krb5-devel openssl-devel
%if %{with redis}
BuildRequires:	hiredis-devel
%endif
Requires:	postgresql%{pgmajorversion}-server

%description
idgen gives columns defaults that never repeat, even after a crash or a step
of the clock: snowflake IDs, per-tag counters reserved in batches, and UUIDs
of versions 7 and 4.

# Naming the coordinators keeps the package the same whatever else the builder has installed.
%global make_options PG_CONFIG=%{pginstdir}/bin/pg_config DRIVER_NAMES='postgresql %{?with_redis:redis}'

%prep
%setup -q -n %{sname}-%{version}

%build
%{__make} %{?_smp_mflags} %{make_options}

%install
%{__make} install DESTDIR=%{buildroot} %{make_options}
%{__install} -D -m 644 README.md %{buildroot}%{pginstdir}/doc/extension/README-%{sname}.md

%files
%license LICENSE
%doc docs
%doc %{pginstdir}/doc/extension/README-%{sname}.md
%{pginstdir}/lib/%{sname}.so
%{pginstdir}/lib/%{sname}_postgresql.so
%if %{with redis}
%{pginstdir}/lib/%{sname}_redis.so
%endif
%{pginstdir}/share/extension/%{sname}--*.sql
%{pginstdir}/share/extension/%{sname}.control

%changelog
* Sat Jan 02 2027 The idgen authors <idgen@example.org> - 0.3.0-1
- First package.
