# Redis as the coordinator: its ways to log in, and its ways to lose a counter.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Fleet  qw(eventually fails_with findings keeps_secret password_file point status_error);
use Idgen::Shards qw(check_shards);
use Idgen::Test;
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $PASSWORD = q{hunter2 %s 'a' "b"};
my $WARNING  = 'warning coordinator_%s idgen.coordinator';

my $redis   = Idgen::Coordinator->new('redis');
my $node    = check_shards($redis);
my $address = '127.0.0.1:' . $redis->port;
$node->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');

# Makes a tag that asks Redis for every ID, and returns its first.
sub first_of
{
	my ($tag) = @_;
	$node->sql(
		"SELECT idgen_create_segment('$tag', step => 1, max_step => 1, prefetch => 1, shared_as => '$tag')"
	);
	return $node->sql("SELECT idgen_segment('$tag')");
}

is(findings($node), q{}, 'a durable Redis that evicts nothing passes the check');
for my $case (
	[ appendfsync                 => 'everysec',     'always',     'not_durable' ],
	[ 'no-appendfsync-on-rewrite' => 'yes',          'no',         'not_durable' ],
	[ 'maxmemory-policy'          => 'allkeys-lru',  'noeviction', 'evicts' ],
	[ 'maxmemory-policy'          => 'volatile-lru', 'noeviction' ],
	[ appendonly                  => 'no',           'yes', 'not_durable' ],
  )
{
	my ($setting, $value, $safe, $code) = @{$case};
	$redis->command(qw(CONFIG SET), $setting, $value);
	is(findings($node), $code ? sprintf($WARNING, $code) : q{}, "the check on $setting $value");
	like(
		$node->sql('SELECT problem FROM idgen_check()'),
		qr/set $setting $safe in redis/,
		'says what to set'
	) if $code;
	$redis->command(qw(CONFIG SET), $setting, $safe);
}

# The advice on appendonly, for a Redis that holds another application's key.
my $plain = Idgen::Coordinator->new('redis', arguments => [qw(--appendonly no)]);
$plain->command(qw(SET neighbour kept));
point($node, $plain->url);
my ($advice) =
  $node->sql('SELECT problem FROM idgen_check()') =~ /run (CONFIG SET [^,]*), and only then/;
$plain->command(split q{ }, $advice);
wait_until('the file is written',
	sub { $plain->command('INFO') =~ /aof_rewrite_in_progress:0\s+aof_rewrite_scheduled:0/ });
$plain->stop;
$plain->start(qw(--appendonly yes));
is($plain->command(qw(GET neighbour)), 'kept', "the check's advice on appendonly loses nothing");
point($node, $redis->url(2));

# Two tags of one server stand for those of two servers.
$node->sql(
	q{SELECT idgen_create_segment(tag, step => 5, max_step => 5, prefetch => 1, max_value => 1000,
		shared_as => 'small'), idgen_segment(tag) FROM unnest('{early,late}'::text[]) tag;
	SELECT idgen_alter_segment('early', max_value => 10000, shared_as => 'large')}
);
is($node->sql(q{SELECT idgen_segment('early')}),
	11, 'a tag that moves to another counter goes on above all that the old one gave out');

first_of('evicted');
$redis->command(qw(CONFIG SET maxmemory 1));
is($node->sql(q{SELECT idgen_segment('evicted')}), 2,
	'a Redis that is full still takes our writes');
$redis->command(qw(CONFIG SET maxmemory-policy allkeys-random maxmemory 1));
wait_until('Redis evicts the counter',
	sub { !$redis->command(qw(-n 2 EXISTS idgen:counter.evicted)) });
$redis->command(qw(CONFIG SET maxmemory-policy noeviction maxmemory 0));
cmp_ok(eventually($node, q{idgen_segment('evicted')}), '>', 2**46, 'an evicted counter jumps');
$node->sql('SELECT idgen_drop_segment(tag) FROM idgen_segments');

point($node, 'redis://' . $redis->socket_path . '?db=5');
is(first_of('socket'),                                         1, 'a Unix socket works');
is($redis->command(qw(-n 5 HGET idgen:counter.socket number)), 1, 'with a database number');
point($node, "redis://$address/5");
is($node->sql(q{SELECT idgen_segment('socket')}), 2, 'which is the same over TCP');
point($node, "redis://$address/64");
like(status_error($node), qr/DB index is out of range/, 'a database that is not there is named');

my ($rights) = slurp_file('docs/fleet.md') =~ /^ACL SETUSER idgen on >\S+ (.*)/m
  or die "the manual has no ACL\n";
$redis->command(qw(ACL SETUSER idgen on), ">$PASSWORD", split q{ }, $rights);
point($node, "redis://idgen\@$address/5", password_file($PASSWORD));
is(first_of('acl'), 1, "an ACL user with the manual's rights can share a tag");
is($node->sql(q{SELECT idgen_segment('acl')}), 2, 'and add to it');
$node->wait_for(
	'SELECT lease_expires_at IS NOT NULL AND coordinator_error IS NULL FROM idgen_status');
is(findings($node), q{}, 'and hold a lease, and check the settings');
$redis->command(qw(ACL SETUSER idgen -config));
is(
	findings($node),
	sprintf($WARNING, 'unverified'),
	'without CONFIG GET the check says that it cannot tell'
);

$redis->command(qw(ACL SETUSER idgen +config|get -info -wait));
is(findings($node),   sprintf($WARNING, 'unverified'), 'so it does without INFO');
is(first_of('blind'), 1,                               'which a shared tag does not need');

my $long = 'hunter' x 500;
$redis->command(qw(ACL SETUSER idgen resetpass), ">$long");
point($node, "redis://idgen\@$address/5", password_file($long));
is($node->sql(q{SELECT idgen_segment('blind')}), 2, 'a password of 3,000 bytes works');
point($node, "redis://idgen\@$address/5", password_file("$long!"));
fails_with(
	$node, q{idgen_segment('blind')}, '58000',
	'refused the user.*Correct what the detail names',
	'and a wrong one has a hint that promises no recovery'
);

$redis->command(qw(CONFIG SET requirepass), $PASSWORD);
point($node, "redis://$address/5");
like(status_error($node), qr/NOAUTH/, 'a missing password is named');
my $file = password_file('hunter3');
point($node, "redis://$address/5", $file);
like(status_error($node), qr/refused the user name or password/, 'so is a wrong one');
keeps_secret($node, 'hunter', 'which is not shown');
for my $case (
	[ "$PASSWORD ",                            'ends with white space' ],
	[ qq{"$PASSWORD"},                         'is in quotes' ],
	[ "\xFF\xFE" . $PASSWORD =~ s/(.)/$1\0/gr, 'is in UTF-16' ]
  )
{
	point($node, "redis://$address/5", password_file($case->[0]));
	ok(status_error($node, qr/$case->[1]/), "the error says so if the password $case->[1]");
}
point($node, "redis://$address/5", password_file("\xEF\xBB\xBF$PASSWORD\r"));
is($node->sql(q{SELECT idgen_segment('blind')}), 3, 'a byte-order mark and CRLF are passed over');
point($node, "redis://$address/5", $file);
status_error($node, qr/refused/);
rename password_file($PASSWORD), $file or die "could not replace $file: $!\n";
$node->wait_for('SELECT coordinator_error IS NULL FROM idgen_status');
is($node->sql(q{SELECT idgen_segment('acl')}),
	3, 'a corrected password file takes effect with no reload');
keeps_secret($node, 'hunter', 'no password reaches a log or a view');

done_testing();
