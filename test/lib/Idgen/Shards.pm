package Idgen::Shards;

# Two servers and a copy of one, through a coordinator's crash and its loss of everything.
use strict;
use warnings;

use Exporter     qw(import);
use Idgen::Fleet qw(eventually fails_with findings new_member node_of);
use Idgen::Test;
use Test::More;

our @EXPORT_OK = qw(check_shards);

sub check_sharing
{
	my ($east, $west, $ledger) = @_;

	my @sessions = map { $_->session } $east, $west;
	$_->start('SELECT idgen_snowflake()') for @sessions;
	is($_->finish_error->{message}, q{}, "a new fleet's first call works") for @sessions;
	isnt(node_of($east), node_of($west), 'servers that start at once get different node ids');
	is(
		$east->sql(
			'SELECT node_id, node_source, lease_expires_at > now(), coordinator_error FROM idgen_status'
		),
		node_of($east) . '|lease|t|',
		'the status shows a healthy lease'
	);

	$east->sql(q{SELECT idgen_create_segment('order', step => 10, max_step => 10)});
	$ledger->add($east->session->draw(q{idgen_segment('order')}, 25));
	$east->sql(q{SELECT idgen_alter_segment('order', shared_as => 'orders')});
	$west->sql(
		q{SELECT idgen_create_segment('order', step => 10, max_step => 10, shared_as => 'orders')});
	$_->start(q{SELECT idgen_segment('order') FROM generate_series(1, 300)}) for @sessions;
	$ledger->add_concurrent(map { [ $_->finish ] } @sessions);
	$ledger->is_rising('a tag that becomes shared goes on above its own IDs, on both servers');
	$ledger->add(
		$west->session->column(
			q{SELECT generate_series(first_id, last_id) FROM idgen_segment_reserve('order', 50)})
	);
	fails_with(
		$west, q{idgen_create_segment('odd', increment => 2, shared_as => 'orders')},
		'22023',
		'start 1, increment 1',
		'a tag with other settings is refused'
	);

	$_->run(
		q{SELECT idgen_create_segment('ticket', start => 9007199254740991, step => 1, max_step => 1,
		prefetch => 1, shared_as => 'a/b ''c'' 票')}
	) for @sessions;
	is_deeply(
		[ map { $sessions[ $_ % 2 ]->value(q{SELECT idgen_segment('ticket')}) } 0 .. 5 ],
		[ 9_007_199_254_740_991 .. 9_007_199_254_740_996 ],
		'a step of one counts in order across servers, exactly, beyond 53 bits'
	);
	return;
}

sub check_names
{
	my ($coordinator, $east) = @_;
	my %key_of = (
		"x\r\nFLUSHALL\r\n" => 'x%0D%0AFLUSHALL%0D%0A',
		'%s %b %n'          => '%25s%20%25b%20%25n',
		'../fleet'          => '..%2Ffleet',
		q{'); --}           => '%27%29%3B%20--',
	);
	my $session = $east->session;
	for my $name (sort keys %key_of)
	{
		$session->run(
			'SELECT idgen_create_segment($1, max_step => 1000, prefetch => 1, shared_as => $1)',
			$name);
		is(
			$session->value('SELECT idgen_segment($1)', $name) . q{, }
			  . $coordinator->record("counter.$key_of{$name}"),
			'1, 1000 v1 start=1 increment=1 max_value=9223372036854775807 lost=0',
			"a name stays text, in a record of its own: $key_of{$name}"
		);
		$session->run('SELECT idgen_drop_segment($1)', $name);
	}
	return;
}

sub check_clone
{
	my ($east, $ledger) = @_;
	my $clone = $east->new_clone($east->name . '_clone');
	isnt(node_of($clone), node_of($east), 'a base backup beside its origin gets another node id');
	for my $generator ('idgen_snowflake()', q{idgen_segment('order')})
	{
		$ledger->add($_->session->draw($generator, 100)) for $clone, $east;
	}
	$ledger->is_unique('and repeats none of its snowflakes or shared IDs');
	$clone->stop;
	return;
}

sub check_crash
{
	my ($coordinator, $east, $ledger) = @_;
	my $node = node_of($east);
	my $last = $east->sql(q{SELECT idgen_segment('ticket')});

	$coordinator->stop;
	$ledger->add($east->session->draw('idgen_snowflake()', 10_000));
	$coordinator->start;
	cmp_ok(eventually($east, q{idgen_segment('ticket')}),
		'>', $last, 'a counter survives kill -9 of the coordinator');
	$east->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
	is(node_of($east), $node, 'and so does a lease');
	return;
}

sub check_loss
{
	my ($coordinator, $east, $west, $ledger) = @_;
	my $node   = node_of($east);
	my $ticket = q{idgen_segment('ticket')};
	$ledger->add(eventually($west, $ticket), $west->session->draw($ticket, 50));
	$west->stop;

	$coordinator->wipe;
	$ledger->add(eventually($east, $ticket), $east->session->draw($ticket, 50));
	like(
		$east->log_since(0),
		qr/shared counter "a%2Fb\S*" jumps from \d+ to \d+, since the coordinator has lost writes/,
		'a lost counter jumps by itself, and the log says so'
	);
	$east->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
	unlike(findings($east), qr/counter/, 'the check finds nothing to repair');
	$west->start;
	fails_with(
		$west, 'idgen_snowflake()', '55000',
		'lost its leases',
		'no id is granted while a forgotten lease may last'
	);
	is(node_of($east), $node, 'but a holder goes on under its own');
	is(
		$west->sql("SELECT $ticket") + 1,
		$east->sql("SELECT $ticket"),
		'a server that was stopped finds the jump made'
	);
	return;
}

# Ends with the coordinator wiped, and returns one of the servers, still running, for further checks.
sub check_shards
{
	my ($coordinator) = @_;
	my ($east, $west) = map { new_member($_, $coordinator->url, lease_ttl => '1h') } qw(east west);
	my $ledger = new_ledger();

	check_sharing($east, $west, $ledger);
	check_names($coordinator, $east);
	check_clone($east, $ledger);
	check_crash($coordinator, $east, $ledger);
	check_loss($coordinator, $east, $west, $ledger);
	$ledger->is_unique('no ID was repeated');
	$west->stop;
	return $east;
}

1;
