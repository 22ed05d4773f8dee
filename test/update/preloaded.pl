# A preloaded library goes on serving after its file is replaced, until the server restarts.
use strict;
use warnings;

use lib 'test/update/lib';

use Idgen::Steps qw(await await_no_worker fails succeeds tag_column);
use Idgen::Test;
use Test::More;
use Update::Host qw(new_version runs_replaced_library);
use Update::Load qw(all_unique create_events keep_writing manual_step new_writer);

my $UPDATE = manual_step(qr/ALTER EXTENSION/);
my $host   = Update::Host->new;
my $node   = $host->node('main', conf => { shared_preload_libraries => 'idgen' });
create_events($node);
await_no_worker($node->session);

$host->install_new;
my @before = map { new_writer($node) } 1 .. 2;
my $admin  = $node->session;
ok(runs_replaced_library($admin->pid), 'new sessions still get the old library');
my $prefetches = tag_column($admin, 'event', 'prefetches');
await($admin, "SELECT prefetches > $prefetches FROM idgen_segments WHERE tag = 'event'");
ok((grep { $_->[0] == $admin->pid } $admin->rows(manual_step(qr/pg_stat_activity/))),
	'and are listed');
fails($admin->error($UPDATE), '55000', qr/restart the server/, 'the update asks for a restart');
keep_writing(@before);
$_->stop for @before;

$node->restart;
my @after = map { new_writer($node) } 1 .. 2;
keep_writing(@after);
succeeds($node->session->error($UPDATE), 'after which it runs beside writers');
is($node->sql('SELECT idgen_private.library_version()'), new_version(), 'on the new library');
keep_writing(@after);
all_unique('over the restart and the update', [ @before, @after ]);

done_testing();
