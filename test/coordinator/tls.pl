# Redis and its sentinels over TLS. Where hiredis has none, the URL must be refused by name.
use strict;
use warnings;

use Idgen::Coordinator;
use Idgen::Coordinator::Certificates qw(new_certificates);
use Idgen::Fleet                     qw(fails_with new_member node_of point status_error);
use Idgen::Test;
use Test::More;

my $DRAW = q{idgen_segment('ticket')};
chomp(my $libraries = qx(pg_config --pkglibdir));
my $has_tls = qx(ldd $libraries/idgen_redis.so) =~ /hiredis_ssl/;

my $tls    = new_certificates();
my $client = "cert=$tls->{cert}&key=$tls->{key}";
my $redis  = Idgen::Coordinator->new('redis', tls => $tls);
my $place  = '127.0.0.1:' . $redis->port;
my $node   = new_member('main', "rediss://$place/1?cacert=$tls->{ca}&$client");

sub check_refusal
{
	for my $url ("rediss://$place", "rediss+sentinel://$place/central")
	{
		point($node, $url);
		fails_with(
			$node, 'idgen_snowflake()', '0A000',
			'rediss:// needs a hiredis with TLS',
			"$url is refused"
		);
	}
	return;
}

sub check_tls
{
	node_of($node);
	$node->sql(
		q{SELECT idgen_create_segment('ticket', step => 1, max_step => 1, prefetch => 1, shared_as => 'ticket')}
	);
	is_deeply(
		[ $node->session->draw($DRAW, 3) ],
		[ 1 .. 3 ],
		'a fleet works with a certificate on each side'
	);
	for my $case (
		[
			"$place/1?$client",
			'certificate is refused',
			"a server that the system's authorities did not sign"
		],
		[
			"$place/1?cacert=" . new_certificates()->{ca} . "&$client",
			'certificate is refused',
			'or that another signed'
		],
		[
			'localhost:' . $redis->port . "/1?cacert=$tls->{ca}&$client",
			'ostname mismatch',
			'or that has another name'
		],
		[ "$place/1?cacert=$tls->{ca}.missing", 'cacert: No such file', 'a missing file' ],
		[
			"$place/1?cacert=$tls->{ca}&cert=$tls->{ca}&key=$tls->{key}",
			'cert and key', 'a key that does not fit'
		],
	  )
	{
		my ($address, $cause, $name) = @{$case};
		point($node, "rediss://$address");
		fails_with($node, $DRAW, $cause =~ /^cacert|^cert and/ ? '22023' : '58000',
			$cause, "refused: $name");
	}
	point($node, "rediss://$place/1?cacert=$tls->{ca}");
	like(
		status_error($node),
		qr/connection to Redis failed|handshake/,
		"a server that wants the client's certificate is out of reach"
	);

	my $watched = Idgen::Coordinator->new(
		'sentinel',
		replicas => 1,
		tls      => $tls,
		query    => "cacert=$tls->{ca}&$client"
	);
	point($node, $watched->url);
	$node->sql(
		q{SELECT idgen_drop_segment('ticket'); SELECT idgen_create_segment('ticket', shared_as => 'watched')}
	);
	is($node->sql("SELECT $DRAW"), 1, 'sentinels are asked over TLS too');
	return;
}

$has_tls ? check_tls() : check_refusal();
done_testing();
