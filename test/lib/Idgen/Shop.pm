package Idgen::Shop;

# A small installation, to be dumped or upgraded and then found in working order.
use strict;
use warnings;

use Exporter     qw(import);
use Idgen::Steps qw(fails succeeds);
use Test::More;

our @EXPORT_OK = qw(open_shop shop_works shop_closes);

my $TAGS = q{SELECT (tag, start, increment, step, max_step, prefetch, max_value, shared_as)
	FROM idgen_segments ORDER BY tag};

# Creates the database "shop", whose owner is no superuser. Returns what shop_works compares with.
sub open_shop
{
	my ($node) = @_;
	$node->sql(
		'CREATE ROLE keeper LOGIN; CREATE ROLE clerk LOGIN; CREATE ROLE deputy LOGIN;
		CREATE DATABASE shop OWNER keeper'
	);

	# IDs from the future show whether the mark is carried, or only the clock trusted.
	$node->sql(
		q{CREATE EXTENSION idgen;
		GRANT EXECUTE ON FUNCTION idgen_create_segment TO deputy;
		SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour'))}, 'shop'
	);
	my $keeper = $node->session(dbname => 'shop', user => 'keeper');
	$keeper->run(
		q{SELECT idgen_create_segment('dropped'), idgen_create_segment('unused', start => 50),
			idgen_create_segment('order', step => 10, max_step => 20, prefetch => 0.5),
			idgen_create_segment('it''s 发票', start => 2, increment => 2, max_value => 99999999),
			idgen_drop_segment('dropped'), idgen_grant_segment('order', 'clerk');
		CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT idgen_snowflake(),
			no bigint UNIQUE DEFAULT idgen_segment('order'),
			invoice bigint UNIQUE DEFAULT idgen_segment('it''s 发票'));
		INSERT INTO orders SELECT FROM generate_series(1, 3000)}
	);
	return [ $keeper->column($TAGS) ];
}

sub shop_works
{
	my ($node, $database, $tags, $how) = @_;
	my %as = map { $_ => $node->session(dbname => $database, user => $_) } qw(keeper clerk deputy);
	return subtest $how => sub {
		$as{keeper}->run('SELECT idgen_confirm_origin_stopped()');
		is_deeply([ $as{keeper}->column($TAGS) ], $tags, 'tags have their settings');
		is(
			$as{keeper}->value(
				'WITH old AS (SELECT count(*), max(id) id, max(no) no, max(invoice) invoice FROM orders),
					new AS (INSERT INTO orders DEFAULT VALUES RETURNING *)
				SELECT (count, new.id > old.id, new.no > old.no, new.invoice > old.invoice,
					new.invoice % 2) FROM old, new'
			),
			'(3000,t,t,t,0)',
			'new IDs exceed those of every row'
		);
		is($as{keeper}->value(q{SELECT idgen_segment('unused')}),
			50, 'an unused tag starts at its start');
		succeeds($as{clerk}->error(q{SELECT idgen_segment('order')}), 'a grantee may draw');
		fails($as{clerk}->error(q{SELECT idgen_segment('unused')}),
			'42501', qr/unused/, 'only from its tag');
		fails($as{clerk}->error(q{SELECT idgen_create_segment('new')}),
			'42501', qr/./, 'and may not manage');
		succeeds($as{deputy}->error(q{SELECT idgen_create_segment('new')}),
			'a role given EXECUTE may');
		succeeds(
			$as{keeper}->error(
				q{SELECT idgen_alter_segment('order', step => 5), idgen_revoke_segment('order', 'clerk'),
					idgen_drop_segment('unused'), idgen_create_segment('unused')}
			),
			'and so may the owner'
		);
		fails($as{clerk}->error(q{SELECT idgen_segment('order')}),
			'42501', qr/order/, 'who can revoke');
	};
}

sub shop_closes
{
	my ($node, $database, $how) = @_;
	return is(
		$node->sql(
			q{DROP TABLE orders; DROP EXTENSION idgen;
			SELECT nspname FROM pg_namespace WHERE nspname LIKE 'idgen%'
			UNION ALL SELECT relname FROM pg_class WHERE oid >= 16384
			UNION ALL SELECT proname FROM pg_proc WHERE oid >= 16384}, $database
		),
		q{},
		"$how: DROP EXTENSION leaves nothing behind"
	);
}

1;
