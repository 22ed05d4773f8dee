package Update::Host;

# A PostgreSQL installation of its own, whose idgen can be replaced while its servers run.
use strict;
use warnings;

use Carp           qw(croak);
use Exporter       qw(import);
use File::Basename qw(basename);
use File::Copy     qw(cp);
use File::Temp     qw(tempdir);
use Idgen::Test;
use IPC::Run                qw(run);
use PostgreSQL::Test::Utils qw(slurp_file);

our @EXPORT_OK = qw(output_of released_files released_version new_version);

sub output_of
{
	my (@command) = @_;
	my ($output, $errors);
	run(\@command, \undef, \$output, \$errors) or croak "@command failed: $errors";
	return $output =~ s/\n\z//r;
}

sub released_version
{
	return $ENV{RELEASED_VERSION} // croak 'run this with "make test-update"';
}

sub new_version
{
	return (slurp_file('idgen.control') =~ /^default_version = '(.*)'/m)[0];
}

# The directory with the release's lib, extension, sql, expected and pgtap.
sub released_files
{
	return $ENV{RELEASED_FILES} // croak 'run this with "make test-update"';
}

sub _directories
{
	my ($pg_config) = @_;
	my ($lib, $share) = split /\n/, output_of($pg_config, qw(--pkglibdir --sharedir));
	return (lib => $lib, extension => "$share/extension");
}

# Returns one that has the released idgen.
sub new
{
	my ($class) = @_;
	my $prefix =
	  output_of('test/tools/copy-postgres', $ENV{IDGEN_PG_CONFIG}, tempdir('hXXXX', TMPDIR => 1));
	my $self = bless { prefix => $prefix, _directories("$prefix/bin/pg_config") }, $class;
	$self->_install(map { $_ => released_files() . "/$_" } qw(lib extension));
	return $self;
}

sub install_new
{
	my ($self) = @_;
	return $self->_install(_directories('pg_config'));
}

# As dpkg does: each file is renamed into place, and then those that the package lacks are removed.
sub _install
{
	my ($self, %from) = @_;
	for my $kind (qw(lib extension))
	{
		my %gone = map { $_ => 1 } glob "$self->{$kind}/idgen*";
		for my $source (grep { -f } glob "$from{$kind}/idgen*")
		{
			my $target = "$self->{$kind}/" . basename($source);
			cp($source, "$target.new") or croak "could not copy $source: $!";
			rename "$target.new", $target or croak "could not replace $target: $!";
			delete $gone{$target};
		}
		unlink keys %gone;
	}
	return;
}

# Puts back one of the release's files: its script, or the control file that makes it the default.
sub restore_released
{
	my ($self, $name) = @_;
	cp(released_files() . "/extension/$name", $self->{extension})
	  or croak "could not copy $name: $!";
	return;
}

sub node
{
	my ($self, $name, %options) = @_;
	return new_node($name, %options, install_path => $self->{prefix});
}

sub standby_of
{
	my ($self, $primary, $name, %options) = @_;
	return $primary->new_standby($name, %options, install_path => $self->{prefix});
}

1;
