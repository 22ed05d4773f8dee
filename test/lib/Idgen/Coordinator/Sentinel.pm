package Idgen::Coordinator::Sentinel;

# A Redis primary, its replicas and three sentinels. Options: replicas => how many (2), query => the
# URL's options, tls => certificates. A route leads only to the first sentinel.
use strict;
use warnings;

use parent 'Idgen::Coordinator';

use Idgen::Daemon;
use Idgen::Wait qw(wait_until);
use IPC::Run    qw(run);
use List::Util  qw(all first);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file);

# Sentinel's own periods are seconds long.
my @QUICK =
  qw(info-period 200 ping-period 100 publish-period 200 ask-period 100 tilt-trigger 60000);

sub init
{
	my ($self) = @_;
	my @servers =
	  map { Idgen::Coordinator->new('redis', tls => $self->{tls}) } 0 .. ($self->{replicas} // 2);
	$_->follow($servers[0]) for @servers[ 1 .. $#servers ];
	$self->{servers}   = \@servers;
	$self->{sentinels} = [
		map { { port => $_ } } $self->{port},
		map { PostgreSQL::Test::Cluster::get_free_port() } 1, 2
	];
	for my $sentinel ($self->sentinels)
	{
		$sentinel->{path} = "$self->{directory}/$sentinel->{port}";
		append_to_file(
			"$sentinel->{path}.conf",
			join "\n",
			'bind 127.0.0.1',
			"unixsocket $sentinel->{path}.sock",
			"dir $self->{directory}",
			'sentinel monitor central 127.0.0.1 ' . $servers[0]->port . ' 2',
			'sentinel down-after-milliseconds central 1000',
			'sentinel failover-timeout central 2000',
			q{}
		);
	}
	return;
}

sub sentinels
{
	my ($self) = @_;
	return @{ $self->{sentinels} };
}

sub url_at
{
	my ($self, $port, $fleet) = @_;
	my (undef, @others) = map { $_->{port} } $self->sentinels;
	return
		($self->{tls} ? 'rediss' : 'redis')
	  . '+sentinel://'
	  . join(q{,}, map { "127.0.0.1:$_" } $port, @others)
	  . "/central/$fleet?"
	  . ($self->{query} // 'replicas=1');
}

sub ask
{
	my ($self, $sentinel, @arguments) = @_;
	my $output;
	run [ Idgen::Coordinator::Redis::program('cli'), '-s', "$sentinel->{path}.sock", @arguments ],
	  \undef, '>&', \$output;
	return $output;
}

sub start_sentinel
{
	my ($self, $sentinel) = @_;
	$sentinel->{daemon} =
	  Idgen::Daemon->new("sentinel-$sentinel->{port}",
		Idgen::Coordinator::Redis::program('sentinel'),
		"$sentinel->{path}.conf",
		Idgen::Coordinator::Redis::listening($sentinel->{port}, $self->{tls}));
	$sentinel->{daemon}->await(sub { $self->ask($sentinel, qw(SENTINEL DEBUG), @QUICK) =~ /^OK/ });
	return;
}

sub start
{
	my ($self) = @_;
	$self->start_sentinel($_) for $self->sentinels;
	return $self->await_whole;
}

# The server that the last sentinel names.
sub primary
{
	my ($self) = @_;
	my ($port) = $self->ask($self->{sentinels}[-1], qw(SENTINEL get-master-addr-by-name central)) =~
	  /^(\d+)$/m;
	return first { $_->port == $port } @{ $self->{servers} };
}

sub replicas
{
	my ($self) = @_;
	my $primary = $self->primary;
	return grep { $_ != $primary } @{ $self->{servers} };
}

# Waits until every replica follows, and every sentinel knows so.
sub await_whole
{
	my ($self) = @_;
	my $count = $#{ $self->{servers} };
	return wait_until(
		'the replicas and the sentinels agree',
		sub {
			my $primary = $self->primary;
			my $port    = $primary->port;
			return $primary->attached == $count && all
			{
				$self->ask($_, qw(INFO sentinel)) =~
				  /status=ok,address=\S+:$port,slaves=$count,sentinels=3/
				  && $self->ask($_, qw(SENTINEL master central)) !~ /failover_in_progress/
				  && $count == (() =
					  $self->ask($_, qw(SENTINEL replicas central)) =~ /^master-link-status\nok/mg)
			} $self->sentinels;
		}
	);
}

sub await_successor
{
	my ($self, $old) = @_;
	return wait_until('the sentinels name another primary', sub { $self->primary != $old });
}

# Takes the primary away with one method of its own and brings it back with another, after the failover.
sub fail_over
{
	my ($self, $away, $back) = @_;
	my $old = $self->primary;
	$old->$away;
	$self->await_successor($old);
	$old->$back;
	return $self->await_whole;
}

# The old primary goes on as one until the sentinels notice.
sub switch_over
{
	my ($self) = @_;
	my $old = $self->primary;
	wait_until(
		'a sentinel starts a failover',
		sub {
			$self->primary != $old
			  || $self->ask($self->{sentinels}[-1], qw(SENTINEL FAILOVER central)) =~
			  /^(?:OK|INPROG)/;
		}
	);
	$self->await_successor($old);
	return $self->await_whole;
}

# One replica misses the writes of an action, and is then the only one that can take over.
sub fail_over_to_laggard
{
	my ($self, $action) = @_;
	my $old = $self->primary;
	my ($laggard, @others) = $self->replicas;
	$laggard->detach_from($old);
	$action->();
	$_->stop for $old, @others;
	$laggard->command(qw(CONFIG SET masterauth), q{});
	$self->await_successor($old);
	$_->start(qw(--replicaof 127.0.0.1), $laggard->port) for $old, @others;
	return $self->await_whole;
}

1;
