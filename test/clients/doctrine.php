<?php
// doctrine.php ACTION...
//
// The actions are "sync", "pending", which prints what a sync or a generated migration would run,
// and "save", which prints new keys.
require 'Doctrine/DBAL/autoload.php';

$connection = Doctrine\DBAL\DriverManager::getConnection(
    ['driver' => 'pdo_pgsql', 'user' => getenv('PGUSER'), 'dbname' => getenv('PGDATABASE')]
);
if (getenv('IGNORE_SCHEMA')) {
    $connection->getConfiguration()->setSchemaAssetsFilter(
        fn ($asset) => !str_starts_with(is_string($asset) ? $asset : $asset->getName(), getenv('IGNORE_SCHEMA') . '.')
    );
}
$manager = $connection->createSchemaManager();
$schema = new Doctrine\DBAL\Schema\Schema([], [], $manager->createSchemaConfig(), ['public']);
$orders = $schema->createTable('orders');
$orders->addColumn('id', 'integer', ['autoincrement' => true]);
$orders->addColumn('item', 'text');
$orders->setPrimaryKey(['id']);

foreach (array_slice($argv, 1) as $action) {
    if ($action === 'save') {
        $keys = [];
        foreach (['tea', 'rice', 'salt'] as $item) {
            $connection->insert('orders', ['item' => $item]);
            $keys[] = $connection->lastInsertId();
        }
        echo implode(' ', $keys), "\n";
        continue;
    }
    $difference = $manager->createComparator()->compareSchemas($manager->introspectSchema(), $schema);
    foreach ($connection->getDatabasePlatform()->getAlterSchemaSQL($difference) as $statement) {
        if ($action === 'sync') {
            $connection->executeStatement($statement);
        } else {
            echo $statement, "\n";
        }
    }
}
