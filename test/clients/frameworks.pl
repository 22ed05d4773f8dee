# Frameworks' own tools and tests, unchanged, before idgen_adopt_schema and after it.
use strict;
use warnings;

use lib 'test/clients/lib';

use Clients                 qw(adopt outcome runs served_sequences use_new_database);
use File::Copy              qw(copy);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

chdir 'test/clients' or die "test/clients: $!\n";
symlink $ENV{IDGEN_NODE_MODULES}, 'node_modules' or $!{EEXIST} or die "node_modules: $!\n";
my $db;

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
	local $ENV{SERVED_SEQUENCES} = $columns;
	runs(django('migrate'), "$when: migrate");
	is(served_sequences(), $columns, "leaves $columns sequences to idgen");
	runs(django(qw(flush --no-input)), 'flush');
	is(django_order(), 1, 'starts the keys again');
	runs(django(qw(loaddata orders)), 'loaddata');
	is(django_order(),                     8,                     'is followed by the next key');
	is(django(qw(makemigrations --check)), 'No changes detected', 'makemigrations finds nothing');
	runs(django(qw(test shop --no-input)), 'the project\'s tests pass');
	return;
}

subtest Django => sub {
	$db = use_new_database('django');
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
	$db = use_new_database('rails');
	runs(rails(qw(tasks.rb load ruby schema.rb)), 'a schema is loaded');
	rails_tests_pass('before: the tests pass, with their fixtures');
	rails(qw(tasks.rb dump ruby before.rb));
	adopt('sequence');
	is(served_sequences(), 2, 'both tables are adopted');
	rails_tests_pass('adopted: the tests pass');
	rails(qw(tasks.rb dump ruby after.rb));
	rails(qw(tasks.rb dump sql structure.sql));
	is(
		slurp_file('rails_app/after.rb') =~ s/^ *enable_extension "idgen"\n//mr,
		slurp_file('rails_app/before.rb'),
		'schema.rb only gains the extension'
	);

	for my $file ([qw(ruby after.rb)], [qw(sql structure.sql)])
	{
		$db = use_new_database("rails_$file->[0]");
		runs(rails(qw(tasks.rb load), @{$file}), "$file->[1] loads");
		rails_tests_pass('and the tests pass');
	}
};

subtest Sequel => sub {
	my @dump = qw(sequel --dump-migration-same-db postgres:///sequel);
	$db = use_new_database('sequel');
	$db->run(
		'CREATE TABLE orders (id serial PRIMARY KEY); CREATE TABLE lines (id int GENERATED ALWAYS AS IDENTITY)'
	);
	like(my $before = outcome(@dump), qr/primary_key :id/, 'a schema is dumped');
	adopt('sequence');
	is(outcome(@dump), $before, 'and is the same after adoption');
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
	$db = use_new_database('hibernate');
	runs(outcome(qw(javac -cp), $CLASSES, 'HibernateOrders.java'), 'the example compiles');
	hibernate_reads_its_keys('before: identity and sequence keys are those stored', 'create');
	$db->run(q{ALTER TABLE by_sequence ALTER id SET DEFAULT nextval('by_sequence_id_seq')});
	adopt('sequence');
	is(served_sequences(), 2, 'both tables are adopted');
	hibernate_reads_its_keys(
		"adopted: the schema validates, and they still are by $_->[0]",
		'validate', 'hibernate.jdbc.use_get_generated_keys',
		$_->[1]
	) for [qw(currval false)], [qw(RETURNING true)];

	# While snowflakes are ahead of the clock they are consecutive, as they are in any burst.
	$db->run(q{SELECT idgen_advance_snowflake(idgen_snowflake_floor(now() + '1 hour'))});
	like(
		hibernate('validate', 'hibernate.dialect', 'HibernateOrders$SnowflakeDialect'),
		qr/\Afailed: .*was repeated/s,
		'control: a pooled optimizer over snowflakes repeats keys'
	);
};

# Each example takes the actions sync, pending and save. A tool that reads every schema sees idgen's
# objects once the extension exists, and would drop them.
sub schema_tool_works
{
	my ($name, @command) = @_;
	$db = use_new_database(lc $name);
	is(outcome(@command, qw(sync pending save)), '1 2 3', 'before: keys are read back');
	$db->run(q{CREATE EXTENSION idgen; SELECT idgen_create_segment('kept')});
	my $pending = outcome(@command, 'pending');
	is($pending =~ s/^drop .*idgen_private.*$//mgir =~ s/\s//gr,
		q{}, 'nothing of its own is pending');
	adopt('sequence');
	cmp_ok(served_sequences(), '>', 0, 'the table is adopted');
	is(outcome(@command, 'pending'),     $pending, 'adoption adds nothing to that');
	is(outcome(@command, qw(sync save)), '4 5 6',  'a sync succeeds, and the keys go on');
	is($db->value(q{SELECT idgen_segment('kept')}), 1, 'with no harm to idgen');
	return;
}

subtest TypeORM => sub {
	schema_tool_works(TypeORM => qw(node typeorm.js));
	is(outcome(qw(node typeorm.js pending drop sync save)), '1 2 3', 'dropSchema works');
	is(served_sequences(),                                  2,       'and the new table is served');
};

subtest MikroORM => sub {
	schema_tool_works(MikroORM => qw(node mikro_orm.js));
	local $ENV{IGNORE_SCHEMA} = 'idgen_private';
	is(outcome(qw(node mikro_orm.js pending)), q{}, 'with ignoreSchema, a migration is empty');
};

subtest Doctrine => sub {
	schema_tool_works(Doctrine => qw(php doctrine.php));
	local $ENV{IGNORE_SCHEMA} = 'idgen_private';
	is(outcome(qw(php doctrine.php pending)), q{}, 'with a schema filter, a migration is empty');
};

sub drizzle_push
{
	my (@options) = @_;
	return outcome(
		qw(node_modules/.bin/drizzle-kit push --force --verbose --dialect=postgresql --schema=drizzle_serials.js),
		"--url=postgresql://postgres\@$ENV{PGHOST}:$ENV{PGPORT}/$ENV{PGDATABASE}", @options
	);
}

subtest 'drizzle-kit' => sub {
	$db = use_new_database('drizzle');
	like(drizzle_push(), qr/Changes applied/, 'a schema is pushed');
	adopt('sequence');
	is(served_sequences(), 2, 'and adopted');
	like(my $push = drizzle_push(), qr/Changes applied/, 'a push succeeds');
	unlike($push, qr/orders/, 'and has nothing to change in its table');
	like(
		drizzle_push('--tablesFilter=!idgen_*'),
		qr/No changes detected/,
		'nor at all, with tablesFilter'
	);

	$db = use_new_database('drizzle_apart');
	drizzle_push();
	$db->run(
		q{CREATE SCHEMA ids; CREATE EXTENSION idgen SCHEMA ids; CALL ids.idgen_adopt_schema('public')}
	);
	like(drizzle_push(), qr/No changes detected/, 'or with idgen in a schema of its own');
};

done_testing();
