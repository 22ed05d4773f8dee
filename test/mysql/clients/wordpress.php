<?php

// Runs WordPress without a web server. The arguments are its directory, the database's port, and
// "install" or "write". The latter prints a JSON object of the keys that WordPress was given.

declare(strict_types=1);

define('ABSPATH', "$argv[1]/");
define('DB_HOST', "127.0.0.1:$argv[2]");
define('DB_NAME', 'blog');
define('DB_USER', 'app');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
define('WP_INSTALLING', $argv[3] === 'install');
define('WP_SITEURL', 'http://blog.invalid');
define('DISABLE_WP_CRON', true);
$table_prefix = 'wp_';

// It sends no request and no mail.
require ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn () => new WP_Error('offline'));
add_filter('pre_wp_mail', fn () => true);

require ABSPATH . 'wp-settings.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

if (WP_INSTALLING) {
    wp_install('Blog', 'admin', 'admin@blog.invalid', false);
    exit;
}

$user = wp_create_user('ada', 'secret', 'ada@blog.invalid');
$post = wp_insert_post(['post_title' => 'Tea', 'post_status' => 'publish', 'post_author' => $user]);
echo json_encode([
    'user' => (string) $user,
    'post' => (string) $post,
    'meta' => (string) add_post_meta($post, 'colour', 'green'),
    'comment' => (string) wp_insert_comment(['comment_post_ID' => $post, 'user_id' => $user]),
    'tagging' => (string) wp_set_post_tags($post, 'drinks')[0],
    'key_changes' => array_values(preg_grep('/auto_increment|primary/i', dbDelta('all', false))),
]);
