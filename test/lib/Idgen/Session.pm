package Idgen::Session;

# One connection to PostgreSQL. Statements take parameters as $1, $2; an error is fatal unless the
# method's name says that it expects one. Booleans come back as "t" and "f".
use strict;
use warnings;

use Carp    qw(croak);
use DBD::Pg qw(:async);
use DBI;
use Idgen::Wait qw(wait_until);

sub new
{
	my ($class, %options) = @_;
	%options = (dbname => 'postgres', user => 'postgres', %options);
	my $self = bless { notices => [] }, $class;
	$self->{dbh} = DBI->connect(
		'dbi:Pg:'
		  . join(q{ }, map { "$_='" . ($options{$_} =~ s/(['\\])/\\$1/gr) . q{'} } keys %options),
		q{}, q{},
		{
			AutoCommit                => 1,
			AutoInactiveDestroy       => 1,
			PrintError                => 0,
			RaiseError                => 1,
			pg_bool_tf                => 1,
			pg_enable_utf8            => 0,
			pg_placeholder_dollaronly => 1,
		}
	);
	return $self;
}

sub pid
{
	my ($self) = @_;
	return $self->{dbh}{pg_pid};
}

# The DBI handle, for whatever is not covered here.
sub dbh
{
	my ($self) = @_;
	return $self->{dbh};
}

# Returns the rows, each as a reference to an array.
sub rows
{
	my ($self, $sql, @parameters) = @_;
	local $SIG{__WARN__} = sub { push @{ $self->{notices} }, @_ };
	my $statement = $self->{dbh}->prepare($sql);
	eval { $statement->execute(@parameters); 1 } or croak "$sql: " . $self->{dbh}->errstr;
	return _fetch($statement);
}

sub _fetch
{
	my ($statement) = @_;
	return $statement->{NUM_OF_FIELDS} ? @{ $statement->fetchall_arrayref } : ();
}

sub run
{
	my ($self, @query) = @_;
	$self->rows(@query);
	return;
}

# Returns the first column of every row.
sub column
{
	my ($self, @query) = @_;
	return map { $_->[0] } $self->rows(@query);
}

sub value
{
	my ($self, @query) = @_;
	my ($value) = $self->column(@query);
	return $value;
}

# Returns the values of an expression such as "idgen_snowflake()", called that many times.
sub draw
{
	my ($self, $expression, $count) = @_;
	return $self->column("SELECT $expression FROM generate_series(1, $count)");
}

# Returns the statement's error as { sqlstate, message, detail, hint }. If it had none, sqlstate is
# "00000" and the rest are empty.
sub error
{
	my ($self, @query) = @_;
	return $self->_error_of(sub { $self->rows(@query) });
}

sub _error_of
{
	my ($self, $action) = @_;
	my %error = (sqlstate => '00000', message => q{}, detail => q{}, hint => q{});
	return \%error if eval { $action->(); 1 };

	my $dbh = $self->{dbh};
	croak $@ if !$dbh->err;
	my $text = $dbh->errstr;
	$error{sqlstate} = $dbh->state;
	($error{message}) = $text =~ /^(?:\w+:  )?(.*)/;
	$error{ lc $_ } = $text =~ /^$_:  (.*?)(?=^[A-Z]+:  |\s*\z)/ms ? $1 =~ s/\n\z//r : q{}
	  for qw(DETAIL HINT);
	return \%error;
}

# Returns the notices and warnings received since the last call.
sub notices
{
	my ($self) = @_;
	return splice @{ $self->{notices} };
}

# Sends a statement without waiting for it. Follow it with finish or finish_error.
sub start
{
	my ($self, $sql, @parameters) = @_;
	$self->{pending} = $self->{dbh}->prepare($sql, { pg_async => PG_ASYNC });
	$self->{pending}->execute(@parameters);
	return;
}

sub is_ready
{
	my ($self) = @_;
	local $SIG{__WARN__} = sub { push @{ $self->{notices} }, @_ };

	# A lost connection is an answer too, which finish reports.
	return eval { $self->{dbh}->pg_ready } // 1;
}

# Waits for the started statement, and returns the first column of every row.
sub finish
{
	my ($self) = @_;
	wait_until('the statement ends', sub { $self->is_ready });
	local $SIG{__WARN__} = sub { push @{ $self->{notices} }, @_ };
	$self->{pending}->pg_result;

	# Newer releases of DBD::Pg report a cancelled statement as one that returned no rows.
	my $dbh = $self->{dbh};
	$dbh->set_err(1, 'ERROR:  ' . $dbh->pg_error_field('message_primary'), '57014')
	  if $dbh->state eq '57014';
	return map { $_->[0] } _fetch($self->{pending});
}

sub finish_error
{
	my ($self) = @_;
	return $self->_error_of(sub { $self->finish });
}

sub disconnect
{
	my ($self) = @_;
	$self->{dbh}->disconnect;
	return;
}

1;
