# Each allocation that idgen makes fails in turn, once and then persistently. The call reports it or
# does without, the session works afterwards, and no ID repeats.
#
# By default each line of idgen that allocates fails for the first call that reaches it. With
# IDGEN_THOROUGH=1 each allocation on its behalf fails, on every path, which takes minutes.
use strict;
use warnings;

use Cwd          qw(abs_path);
use Idgen::Calls qw(prepare_samples routines statement_of);
use Idgen::Test;
use IPC::Run qw(run);
use Test::More;

my $THOROUGH = $ENV{IDGEN_THOROUGH} ? 1  : 0;
my $DEPTH    = $THOROUGH            ? 16 : 8;
my $TAGS     = 40;

my $DRAW      = q{SELECT idgen_snowflake(), idgen_segment('witness'), idgen_uuid()};
my $MANY_TAGS = "SELECT idgen_segment('tag' || n) FROM generate_series(1, $TAGS) n";

# Other outcomes that are right, by the stack and the log. A session that fails while the library
# loads must end, since it could not load it again. The rest are the server's own: its errors
# for OpenSSL and hash tables, and how it loads PL/pgSQL, applies a function's settings and attaches
# to its registry of shared memory.
my @UNAVOIDABLE = (
	[ qr/load_external_function/,          qr/FATAL:  out of memory/ ],
	[ qr/pg_cryptohash/,                   qr/ERROR:  could not .* SHA256/ ],
	[ qr/hash_create/,                     qr/ERROR:  failed to initialize hash table/ ],
	[ qr/dshash_\w+ < GetNamedDSMSegment/, qr/ERROR:  can't attach the same segment/ ],
	[ qr/fmgr_security_definer/,           qr/FATAL:  out of memory|redefine parameter "plpgsql/ ],
);

my $node = new_node('main', start => 0, conf => { autovacuum => 'off', jit => 'off' });

sub start
{
	local $ENV{LD_PRELOAD} = abs_path('build/preload/memory.so');
	$node->start;
	return;
}

start();
my $module = abs_path($ENV{STARVE_MODULE});
$node->sql(
	"CREATE EXTENSION idgen;
	CREATE FUNCTION starve(bigint[], boolean, boolean, int) RETURNS void LANGUAGE c AS '$module';
	CREATE FUNCTION feed() RETURNS bigint LANGUAGE c AS '$module';
	SELECT idgen_create_segment('witness', step => 2, max_step => 2);
	SELECT idgen_create_segment('tag' || n, start => n, increment => $TAGS)
	FROM generate_series(1, $TAGS) n"
);
prepare_samples($node);

my %ledgers = map { $_ => new_ledger() } qw(snowflake tag uuid many_tags);

# Runs a statement in a transaction that is rolled back, and records the IDs that it draws.
sub attempt
{
	my ($session, $statement) = @_;
	$session->run('BEGIN');
	my @rows;
	my $outcome = eval { @rows = $session->rows($statement); '00000' } // $session->dbh->state;
	my $message = $session->dbh->errstr                                // q{};
	$session->run('ROLLBACK');
	$ledgers{many_tags}->add(map { $_->[0] } @rows) if $statement eq $MANY_TAGS;
	if ($statement eq $DRAW && @rows)
	{
		$ledgers{$_}->add(shift @{ $rows[0] }) for qw(snowflake tag uuid);
	}
	return ($outcome, $message);
}

# Returns the site that failed, which is 0 if none is left, and whatever went wrong.
sub trial
{
	my ($statement, $expected, $tried, $persistent) = @_;
	my $session = $node->session;
	$session->run('SELECT starve($1, $2, $3, $4)', $tried, $persistent, $THOROUGH, $DEPTH);
	my ($outcome, $message) = attempt($session, $statement);
	my $site = $session->value('SELECT feed()');
	return ($site, "it gave $outcome $message") if $outcome ne '53200' && $outcome ne $expected;
	return ($site)                              if !$site;

	for my $next ([ $statement, $expected ], [ $DRAW, '00000' ])
	{
		($outcome, $message) = attempt($session, $next->[0]);
		return ($site, "afterwards $next->[0] gave $outcome $message") if $outcome ne $next->[1];
	}
	return ($site);
}

# The stack that the module wrote to the log, up to the outermost of idgen's functions.
sub callers
{
	my ($log) = @_;
	my @names;
	while ($log =~ /^(.+)[(](\w*)[+](0x\w+)[)]/mg)
	{
		my ($file, $name, $offset) = ($1, $2, $3);
		next if $file =~ /(?:starve|memory)[.]so/;
		last if $name eq 'standard_ExecutorRun';
		run([ qw(addr2line --functions --exe), $file, $offset ], \undef, \$name)
		  if !$name && $file =~ /idgen[.]so/;
		push @names, $name =~ /(\w+)/;
	}
	return join ' < ', @names;
}

# Returns what trial does, also if the session or the server ends.
sub guarded_trial
{
	my (@arguments) = @_;
	my $position = $node->log_position;
	my ($site, $fault) = eval { trial(@arguments) };
	if (!defined $site)
	{
		$fault = "the session ended: $@";
		$node->stop('immediate', fail_ok => 1)
		  if $node->log_since($position) !~ /FATAL:  out of mem/;
		start() if !-e $node->data_dir . '/postmaster.pid';
		($site) = $node->log_since($position) =~ /^starved at (-?\d+)/m;
	}
	return ($site) if !$fault;

	my $log   = $node->log_since($position);
	my $stack = callers($log);
	return ($site) if grep { $stack =~ $_->[0] && $log =~ $_->[1] } @UNAVOIDABLE;
	return ($site, "$fault\n  after a failure in $stack");
}

my @tried = ([], []);

# $prepare runs before each trial.
sub sweep
{
	my ($name, $statement, $prepare) = @_;
	my ($expected) = attempt($node->session, $statement);
	my @faults;
	for my $persistent (0, 1)
	{
		while (1)
		{
			$prepare->() if $prepare;
			my ($site, @fault) =
			  guarded_trial($statement, $expected, $tried[$persistent], $persistent);
			push @faults, @fault;
			last if !$site;
			push @{ $tried[$persistent] }, $site;
		}
	}
	note "$name: " . @{ $tried[0] } . ' sites so far';
	return ok(!@faults, $name) || diag(join "\n", @faults);
}

sweep("a session's first draws", $DRAW);
sweep('draws from many tags',    $MANY_TAGS);
sweep("a server's first draws",  $DRAW, sub { $node->stop; start() });

# The server allocates for the functions in other languages, and their helpers in C are among these.
for my $routine (grep { $_->{language} eq 'c' } routines($node->session))
{
	my $statement = statement_of($routine);
	sweep($statement, $statement);
}

cmp_ok(scalar @{$_}, '>', 50, 'many allocations have failed') for @tried;
$ledgers{$_}->is_unique("no ID repeats: $_") for sort keys %ledgers;

done_testing();
