package Idgen::Clock;

# A wall clock that a test can move, for any server started with its environment (libfaketime).
use strict;
use warnings;

use Carp qw(croak);
use Cwd  qw(abs_path);

my %SECONDS_IN = (ms => 0.001, s => 1, m => 60, h => 3600, d => 86_400, y => 365 * 86_400);

sub new
{
	my ($class, $file, $offset) = @_;
	my $self = bless { file => $file }, $class;
	$self->set_offset($offset // 0);
	return $self;
}

sub environment
{
	my ($self)    = @_;
	my ($library) = $ENV{IDGEN_FAKETIME} // glob '/usr/lib{/*,64,}/faketime/libfaketimeMT.so.1';
	croak 'libfaketime is not installed' if !$library || !-e $library;
	return (
		LD_PRELOAD                   => abs_path('build/preload/select.so') . " $library",
		FAKETIME_TIMESTAMP_FILE      => $self->{file},
		FAKETIME_NO_CACHE            => 1,
		FAKETIME_DONT_FAKE_MONOTONIC => 1,
		NO_FAKE_STAT                 => 1,
		TZ                           => 'UTC',
	);
}

# Runs the clock at an offset from the true time: seconds, or a string like "-100ms" or "+10y".
sub set_offset
{
	my ($self,   $offset) = @_;
	my ($number, $unit)   = $offset =~ /^([-+]?[\d.]+(?:e-?\d+)?)(ms|[smhdy])?$/
	  or croak "bad clock offset \"$offset\"";
	$self->{offset} = $number * $SECONDS_IN{ $unit // 's' };
	return $self->_write(sprintf '%+.6f', $self->{offset});
}

# Stops the clock at a time in UTC, written "2026-01-01 00:00:00" with an optional fraction.
sub freeze
{
	my ($self, $time) = @_;
	$self->{offset} = undef;
	return $self->_write($time);
}

# In seconds; undefined while the clock is frozen.
sub offset
{
	my ($self) = @_;
	return $self->{offset};
}

# By renaming, so that the server never reads half a value.
sub _write
{
	my ($self, $value) = @_;
	open my $file, '>', "$self->{file}.new" or croak "could not create $self->{file}.new: $!";
	print {$file} "$value\n";
	close $file or croak "could not write $self->{file}.new: $!";
	rename "$self->{file}.new", $self->{file} or croak "could not replace $self->{file}: $!";
	return;
}

1;
