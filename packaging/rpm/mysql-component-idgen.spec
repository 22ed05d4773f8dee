%global sname idgen
%global plugindir %{_libdir}/mysql/plugin

# Enterprise Linux has hiredis only in EPEL.
%bcond_with redis

Summary:	Unique IDs for sharded systems in MySQL
Name:		mysql-component-%{sname}
Version:	0.3.0
Release:	1%{?dist}
License:	PostgreSQL
Source0:	%{sname}-%{version}.tar.gz
BuildRequires:	gcc make perl-interpreter perl(File::Basename) libpq-devel openssl-devel
%if %{with redis}
BuildRequires:	hiredis-devel
%endif
Enhances:	mysql-server

%description
idgen gives columns values that never repeat, even after a crash or a step
of the clock: snowflake IDs, per-tag counters reserved in batches, and UUIDs
of versions 7 and 4.

To enable it, run /usr/share/idgen/mysql/install.sql as the server's root.

# Naming the coordinators keeps the package the same whatever else the builder has installed.
%global make_options PG_CONFIG=false ENGINE_CFLAGS='%{optflags}' DRIVER_NAMES='postgresql %{?with_redis:redis}'

%prep
%setup -q -n %{sname}-%{version}

%build
%{__make} %{?_smp_mflags} mysql %{make_options}

%install
%{__make} install-mysql DESTDIR=%{buildroot} PLUGIN_DIR=%{plugindir} %{make_options}
# rpm finds the requirements and the debugging data only of executable files.
chmod 755 %{buildroot}%{plugindir}/*.so

%files
%license LICENSE
%doc README.md docs
%{plugindir}/component_%{sname}.so
%{plugindir}/%{sname}_postgresql.so
%if %{with redis}
%{plugindir}/%{sname}_redis.so
%endif
/usr/share/%{sname}

%changelog
* Sat Jan 02 2027 The idgen authors <idgen@example.org> - 0.3.0-1
- First package.
