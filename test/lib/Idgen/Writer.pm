package Idgen::Writer;

# A client in a process of its own. It repeats one statement until it is stopped, connects again
# after an error, and writes all that it is given to a file outside the database.
use strict;
use warnings;

use Carp       qw(croak);
use File::Temp qw(tempfile);
use Idgen::Session;
use Idgen::Wait qw(wait_until);
use IO::Handle;
use POSIX       qw(_exit);
use Time::HiRes qw(sleep);

my $PAUSE = 0.005;

# Takes the statement, and libpq's options.
sub new
{
	my ($class, $sql, %connection) = @_;
	my ($file, $path) = tempfile(TMPDIR => 1);
	my $self   = bless { path => $path, rows => [], errors => [], connections => 0 }, $class;
	my $parent = $$;
	$self->{pid} = fork // croak "could not fork: $!";
	if ($self->{pid} == 0)
	{
		$file->autoflush;
		$self->_work($file, $sql, \%connection) while getppid == $parent;
		_exit(0);
	}
	open $self->{file}, '<', $path or croak "could not open $path: $!";
	return $self;
}

# One turn of the child. Orders are files, which cannot interrupt a statement as a signal would.
sub _work
{
	my ($self, $file, $sql, $connection) = @_;
	_exit(0)                if -e "$self->{path}.stop";
	delete $self->{session} if unlink "$self->{path}.reconnect";
	my $done = eval {
		if (!$self->{session})
		{
			$self->{session} = Idgen::Session->new(%{$connection});
			print {$file} "connected\n";
		}
		print {$file} join q{}, map { "row @{$_}\n" } $self->{session}->rows($sql);
		1;
	};
	if (!$done)
	{
		print {$file} 'error ' . ($@ =~ s/\s+/ /gr) . "\n";
		delete $self->{session};
	}
	sleep $done ? $PAUSE : 20 * $PAUSE;
	return;
}

sub _read
{
	my ($self) = @_;
	1 while sysread $self->{file}, $self->{unread}, 1 << 20, length($self->{unread} // q{});
	for my $line (split /\n/, substr $self->{unread}, 0, 1 + rindex($self->{unread}, "\n"), q{})
	{
		my ($kind, @fields) = split / /, $line;
		push @{ $self->{rows} },   \@fields  if $kind eq 'row';
		push @{ $self->{errors} }, "@fields" if $kind eq 'error';
		$self->{connections}++ if $kind eq 'connected';
	}
	return $self;
}

# The rows so far, each as a reference to an array. In scalar context, their number.
sub rows
{
	my ($self) = @_;
	return @{ $self->_read->{rows} };
}

sub column
{
	my ($self, $index) = @_;
	return map { $_->[$index] } $self->rows;
}

sub errors
{
	my ($self) = @_;
	return @{ $self->_read->{errors} };
}

# Waits until it has been given this many more rows.
sub await_rows
{
	my ($self, $count) = @_;
	my $goal = $count + $self->rows;
	return if eval {
		wait_until('a writer gets on', sub { $self->rows >= $goal });
	};
	croak $@, 'its last error was: ', ($self->errors)[-1] // 'none';
}

# Replaces its connection between two statements, as a pool does.
sub reconnect
{
	my ($self) = @_;
	my $before = $self->_read->{connections};
	$self->_order('reconnect');
	wait_until('a writer reconnects', sub { $self->_read->{connections} > $before });
	return;
}

sub stop
{
	my ($self) = @_;
	$self->_order('stop');
	waitpid $self->{pid}, 0;
	return;
}

sub _order
{
	my ($self, $order) = @_;
	open my $file, '>', "$self->{path}.$order" or croak "could not tell a writer to $order: $!";
	close $file or croak "could not tell a writer to $order: $!";
	return;
}

1;
