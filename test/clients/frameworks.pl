# Four frameworks' own tools and tests, before idgen_adopt_schema and after it. Where one notices the
# adoption, this shows that, and the way round it that docs/clients.md gives.
use strict;
use warnings;

use File::Copy qw(copy);
use Idgen::Test;
use IPC::Run                qw(run);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

chdir 'test/clients' or die "test/clients: $!\n";
symlink $ENV{IDGEN_NODE_MODULES}, 'node_modules' or $!{EEXIST} or die "node_modules: $!\n";

# JDBC cannot use a Unix socket.
my $node = new_node('main', conf => { 'idgen.node_id' => 5, listen_addresses => '127.0.0.1' });
my $db;

sub use_new_database
{
	my ($name) = @_;
	$node->sql("CREATE DATABASE $name");
	@ENV{qw(PGHOST PGPORT PGDATABASE)} = ('127.0.0.1', $node->port, $name);
	$db = $node->session(dbname => $name);
	return;
}

# Returns a command's output, or "failed:" and all that it printed.
sub outcome
{
	my (@command) = @_;
	my ($output, $errors);
	return "failed: $output$errors" if !run(\@command, '<', \undef, '>', \$output, '2>', \$errors);
	return $output =~ s/\n\z//r;
}

sub runs
{
	my ($outcome, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return unlike($outcome, qr/\Afailed: /, $name);
}

sub adopt
{
	my ($generator) = @_;
	$db->run('CREATE EXTENSION IF NOT EXISTS idgen');
	$db->run("CALL idgen_adopt_schema('public', '$generator')");
	return;
}

sub adopted_columns
{
	return $db->value(
		q{SELECT count(*) FROM pg_attrdef WHERE pg_get_expr(adbin, adrelid) ~ '^idgen_'});
}

sub django
{
	my (@arguments) = @_;
	return outcome("$ENV{IDGEN_PYTHON_ENV}/bin/python",
		qw(-m django), @arguments, qw(--settings=settings --pythonpath=django_site));
}

sub django_order
{
	return django(
		qw(shell --verbosity=0 --command),
		'from shop.tests import place_order; import uuid; print(place_order(uuid.uuid4().hex).pk)'
	);
}

sub django_works
{
	my ($when, $columns) = @_;
	local $ENV{ADOPTED_COLUMNS} = $columns;
	runs(django('migrate'), "$when: migrate");
	is(adopted_columns(), $columns, "leaves $columns columns to idgen");
	runs(django(qw(flush --no-input)), 'flush');
	is(django_order(), 1, 'starts the keys again');
	runs(django(qw(loaddata orders)), 'loaddata');
	is(django_order(),                     8,                     'is followed by the next key');
	is(django(qw(makemigrations --check)), 'No changes detected', 'makemigrations finds nothing');
	runs(django(qw(test shop --no-input)), 'the project\'s tests pass');
	return;
}

subtest Django => sub {
	use_new_database('django');
	runs(django(qw(makemigrations shop)), 'makemigrations');
	django_works('before', 0);
	copy('django_site/adopt_migration.py', 'django_site/shop/migrations/0002_adopt.py')
	  or die "could not copy the migration: $!\n";
	django_works('adopted', 9);

	adopt('segment');
	$db->run('TRUNCATE auth_user CASCADE; SELECT idgen_drop_segment(tag) FROM idgen_segments');
	runs(django(qw(loaddata orders)), 'on tags, loaddata');
	$db->run('SELECT idgen_resync()');
	is(django_order(), 8, 'needs idgen_resync');

	runs(django(qw(migrate shop 0001)), 'the migration can be undone');
	cmp_ok(django_order(), '>', 8, 'and the keys go on');
};

sub rails
{
	my (@arguments) = @_;
	return outcome(qw(ruby -Crails_app), @arguments);
}

sub rails_tests_pass
{
	my ($name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(rails('orders_test.rb'), qr/^3 runs, .* 0 failures, 0 errors/m, $name);
}

subtest ActiveRecord => sub {
	use_new_database('rails');
	runs(rails(qw(tasks.rb load ruby schema.rb)), 'a schema is loaded');
	rails_tests_pass('before: the tests pass, with their fixtures');
	rails(qw(tasks.rb dump ruby before.rb));
	adopt('sequence');
	is(adopted_columns(), 2, 'both tables are adopted');
	rails_tests_pass('adopted: the tests pass');
	rails(qw(tasks.rb dump ruby plain.rb));
	rails(qw(tasks.rb dump sql structure.sql));
	rails(qw(-ractive_record -r./idgen_initializer tasks.rb dump ruby after.rb));

	use_new_database('rails_plain');
	like(
		rails(qw(tasks.rb load ruby plain.rb)),
		qr/\Afailed: .*customers_id_seq" does not exist/s,
		'control: schema.rb has the default without its sequence'
	);

	use_new_database('rails_initializer');
	is(
		slurp_file('rails_app/after.rb') =~ s/^ *enable_extension "idgen"\n//mr,
		slurp_file('rails_app/before.rb'),
		'with the initializer, schema.rb only gains the extension'
	);
	runs(rails(qw(tasks.rb load ruby after.rb)), 'it loads');
	rails_tests_pass('and the tests pass');

	use_new_database('rails_structure');
	runs(rails(qw(tasks.rb load sql structure.sql)), 'structure.sql loads');
	is(adopted_columns(), 2, 'with its columns adopted');
	rails_tests_pass('and the tests pass');
};

my $CLASSES = join q{:}, q{.},
  map { "/usr/share/java/$_.jar" }
  qw(postgresql hibernate-core antlr dom4j
  hibernate-commons-annotations geronimo-jpa_2.0_spec geronimo-jta-1.2-spec commons-collections3
  javassist slf4j-api slf4j-nop);

sub hibernate
{
	my (@arguments) = @_;
	return outcome(qw(java --add-opens java.base/java.lang=ALL-UNNAMED -cp),
		$CLASSES, 'HibernateOrders',
		"jdbc:postgresql://$ENV{PGHOST}:$ENV{PGPORT}/$ENV{PGDATABASE}?user=postgres", @arguments);
}

sub hibernate_reads_its_keys
{
	my ($name, @arguments) = @_;
	$db->run('DELETE FROM by_identity; DELETE FROM by_sequence') if $arguments[0] ne 'create';
	my $printed = join "\n", sort split /\n/, hibernate(@arguments);
	my @stored  = $db->column(
		q{SELECT 'by_identity ' || id FROM by_identity UNION ALL SELECT 'by_sequence ' || id FROM by_sequence}
	);
	return ok(@stored == 480 && $printed eq join("\n", sort @stored), $name)
	  || diag(substr $printed, 0, 3000);
}

subtest Hibernate => sub {
	my @RETURNING = qw(hibernate.jdbc.use_get_generated_keys true);
	use_new_database('hibernate');
	runs(outcome(qw(javac -cp), $CLASSES, 'HibernateOrders.java'), 'the example compiles');
	hibernate_reads_its_keys('before: identity and sequence keys are those stored', 'create');
	$db->run(q{ALTER TABLE by_sequence ALTER id SET DEFAULT nextval('by_sequence_id_seq')});
	adopt('sequence');
	is(adopted_columns(), 2, 'both tables are adopted');
	hibernate_reads_its_keys('adopted: the schema validates, and they still are',
		'validate', @RETURNING);
	like(
		hibernate(qw(validate hibernate.jdbc.use_get_generated_keys false)),
		qr/\Afailed: .*currval/s,
		'control: without generated keys it asks for currval, and fails'
	);

	$db->run('INSERT INTO by_sequence SELECT FROM generate_series(1, 100)');
	runs(hibernate('validate', @RETURNING), 'its blocks and the default\'s keys never meet');

	# While snowflakes are ahead of the clock they are consecutive, as they are in any burst.
	$db->run(q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour'))});
	like(
		hibernate('validate', @RETURNING, 'hibernate.dialect', 'HibernateOrders$SnowflakeDialect'),
		qr/\Afailed: .*was repeated/s,
		'control: a pooled optimizer over snowflakes repeats keys'
	);
};

sub typeorm
{
	my (@arguments) = @_;
	return outcome(qw(node typeorm.js), @arguments);
}

subtest TypeORM => sub {
	use_new_database('typeorm');
	is(typeorm(qw(increment sync pending save)), '1 2 3', 'before: keys are read back');
	adopt('sequence');
	is(typeorm(qw(increment save)), '4 5 6', 'adopted: the same entity goes on');
	like(
		typeorm(qw(increment pending)),
		qr/ALTER TABLE/,
		'control: a sync would change its default'
	);
	like(typeorm(qw(with_cast pending)), qr/ALTER TABLE/,
		'control: so would a default with a cast');
	is(typeorm(qw(adopted pending sync save)), '7 8 9', 'without the cast nothing is pending');
	is(adopted_columns(),                      1,       'and a sync keeps the adoption');
	like(
		typeorm(qw(increment drop)),
		qr/\Afailed: .*extension idgen requires it/s,
		'control: dropSchema stops at idgen\'s views'
	);

	use_new_database('typeorm_apart');
	$db->run('CREATE SCHEMA ids; CREATE EXTENSION idgen SCHEMA ids');
	typeorm(qw(increment sync));
	$db->run(q{CALL ids.idgen_adopt_schema('public')});
	is(typeorm(qw(increment save drop sync save)),
		"1 2 3\n1 2 3", 'but not with idgen in its own schema');
};

done_testing();
