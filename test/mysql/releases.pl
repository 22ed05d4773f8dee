# On a release of the server that idgen does not know, tables stay readable and draws say why they
# fail. Such a release is played by changing, in a copy of the library, what idgen expects of it.
use strict;
use warnings;

use lib 'test/mysql/lib';

use Carp                    qw(croak);
use Idgen::MySQL            qw(is_mariadb);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $server = Idgen::MySQL->new('main', settings => { node_id => 1 });
my $library =
  $server->directory . (is_mariadb ? '/plugins/idgen_mariadb.so' : '/plugins/component_idgen.so');
my $built = slurp_file($library);

sub restart_with
{
	my (%replacements) = @_;
	my $bytes = $built;
	for my $old (keys %replacements)
	{
		$bytes =~ s/\Q$old\E/$replacements{$old}/g or croak "the library does not hold $old";
	}
	$server->crash;
	unlink $library;
	append_to_file($library, $bytes);
	return $server->start->sql;
}

sub refuses
{
	my ($sql, $reason, $name) = @_;
	is($sql->value('SELECT COUNT(*) FROM orders WHERE id > 0'), 1, "$name, the table can be read");
	like($sql->error($_), $reason, "and this says why it fails: $_")
	  for 'INSERT IGNORE INTO orders (n) VALUES (2)', q{SELECT idgen_segment('order')},
	  'SELECT idgen_uuid()', q{SELECT idgen_mask(1, 'key')};
	is($sql->value('SELECT idgen_encode(33)'), '0000000000011', 'what needs no server still works');
	like($server->log_text, $reason, 'the log has the reason');
	return;
}

is(join(q{ }, grep { /^ +U [^@]+$/ } split /\n/, $server->output(qw(nm -D -u), $library)),
	q{}, 'the library needs no symbol of the server in order to load');

$server->create_table('orders', 'snowflake');
$server->sql->run('INSERT INTO orders (n) VALUES (1)');

refuses(
	restart_with(thd_binlog_format => 'thd_binlog_formaX'),
	qr/this \w+ lacks \w*thd_binlog_formaX/,
	'where a symbol has changed'
);

# On MySQL, the version is read from another string of the server's, which is none.
my $sql = restart_with(
	is_mariadb
	? ("10.11.\0" => "10.99.\0", "11.8.\0" => "11.0.\0")
	: ("server_version\0" => "glob_hostname\0\0")
);
refuses(
	$sql,
	qr/idgen [\d.]+ does not know (?:MariaDB|MySQL).* tested only on .* UNLISTED=\d+[.]\d+, as docs/,
	'on an unknown release'
);
is(
	$sql->error(
		is_mariadb ? 'ALTER TABLE orders ALTER id DROP DEFAULT' : 'DROP TRIGGER idgen_orders_id'
	),
	q{},
	'a table can be freed of idgen there'
);

is(restart_with()->error('SELECT idgen_snowflake()'), q{}, 'with the right library IDs come again');

done_testing();
