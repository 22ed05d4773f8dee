# Each example inserts one row and a batch, and prints the keys that its client was given. They must
# be exactly the keys in the table.
use strict;
use warnings;

use Idgen::Test;
use IPC::Run qw(run);
use Test::More;

chdir 'test/clients' or die "test/clients: $!\n";
symlink $ENV{IDGEN_NODE_MODULES}, 'node_modules' or $!{EEXIST} or die "node_modules: $!\n";
my $python = "$ENV{IDGEN_PYTHON_ENV}/bin/python";

# JDBC cannot use a Unix socket.
my %CONF = ('idgen.node_id' => 5, listen_addresses => '127.0.0.1', log_statement => 'all');
my $node = new_node('main', conf => \%CONF);

sub use_new_database
{
	my ($server, $name) = @_;
	$server->sql("CREATE DATABASE $name");
	$server->sql(q{CREATE EXTENSION idgen; SELECT idgen_create_segment('order')}, $name);
	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ('127.0.0.1', $server->port, $name);
	return;
}

sub output_of
{
	my (@command) = @_;
	my ($output, $errors);
	run(\@command, '<', \undef, '>', \$output, '2>', \$errors)
	  or die "@command failed:\n$errors\n";
	return $output =~ s/\n\z//r;
}

sub reads_keys_exactly
{
	my (@command) = @_;
	my $name      = $ENV{PGDATABASE};
	my $printed   = output_of(@command);
	is(
		$printed,
		$node->sql(q{SELECT concat_ws(' ', item, id, no, ref) FROM orders ORDER BY id}, $name),
		"$name reads back the keys of a row and a batch"
	);
	is(
		$node->sql(
			q{SELECT string_agg(item || no, ' ' ORDER BY id) FROM orders
			WHERE (idgen_snowflake_decode(id)).node_id = 5 AND id > 2 ^ 53
				AND idgen_uuid_time(ref) IS NOT NULL}, $name
		),
		'tea1 rice2 salt3 oil4',
		"$name leaves all three columns to idgen"
	);
	return;
}

sub drizzle_push
{
	local $ENV{DATABASE_URL} = "postgresql://postgres\@$ENV{PGHOST}:$ENV{PGPORT}/$ENV{PGDATABASE}";
	return output_of(qw(node_modules/.bin/drizzle-kit push --force));
}

use_new_database($node, 'node_postgres');
reads_keys_exactly('node', 'node_postgres.js');

use_new_database($node, 'django');
reads_keys_exactly($python, 'django_orders.py');

use_new_database($node, 'sqlalchemy');
my $position = $node->log_position;
reads_keys_exactly($python, 'sqlalchemy_orders.py');
is(scalar(() = $node->log_since($position) =~ /INSERT INTO orders/g),
	2, 'sqlalchemy sends the batch as one statement');

use_new_database($node, 'jdbc');
reads_keys_exactly(
	qw(java -cp /usr/share/java/postgresql.jar JdbcOrders.java),
	"jdbc:postgresql://$ENV{PGHOST}:$ENV{PGPORT}/jdbc?user=postgres"
);

use_new_database($node, 'drizzle');
like(drizzle_push(), qr/Changes applied/, 'drizzle pushes its schema');
reads_keys_exactly('node', 'drizzle.js');
like(drizzle_push(), qr/No changes detected/, 'a second push of the schema changes nothing');
is($node->sql(q{SELECT idgen_segment('order')}, 'drizzle'), 5, 'and the tag goes on');

my %found = split q{ }, output_of('node', 'json.js');
cmp_ok($found{$_}, '<', 100, "control: 64-bit IDs read through JSON as $_ miss their rows")
  for qw(number nested_number);
is($found{$_}, 100, "64-bit IDs read through JSON as $_ find their rows")
  for qw(text encoded nested_text);

use_new_database(new_node('js53', conf => { %CONF, 'idgen.layout' => 'js53' }), 'js53');
drizzle_push();
%found = split q{ }, output_of('node', 'json.js');
is($found{$_}, 100, "js53 IDs read through JSON as $_ find their rows")
  for qw(number nested_number);

done_testing();
