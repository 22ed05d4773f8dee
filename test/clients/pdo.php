<?php
// pdo.php TABLE...
//
// Inserts a row into each table. It prints the key as PDO gives it, with and without the sequence's name.
$db = new PDO('pgsql:');
foreach (array_slice($argv, 1) as $table) {
    $db->exec("INSERT INTO $table DEFAULT VALUES");
    echo $db->lastInsertId(), ' ', $db->lastInsertId("{$table}_id_seq"), "\n";
}
