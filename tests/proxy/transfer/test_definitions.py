import json
from textwrap import dedent

import pytest

from daxpy.transfer.definitions.reader import DefinitionReader
from daxpy.transfer.seed import seed
from daxstore.files.errors import FileError
from tests.support.vectors import BY_SHOP, vector_table

KEY = """
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
"""
TEMPLATE = f"""
Parameters:
  Stage: {{Type: String, Default: dev}}
  Units: {{Type: Number, Default: 7}}
Mappings:
  Teams: {{dev: {{Name: No}}, prod: {{Name: ops}}}}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  IsDev: !Not [!Condition IsProd]
Resources:
  Parcels:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub "parcels-${{Stage}}-${{AWS::Region}}"{KEY}
      ProvisionedThroughput: {{ReadCapacityUnits: !Ref Units, WriteCapacityUnits: "3"}}
      StreamSpecification: !If [IsDev, {{StreamViewType: KEYS_ONLY}}, !Ref "AWS::NoValue"]
      TimeToLiveSpecification: {{AttributeName: gone, Enabled: True}}
      PointInTimeRecoverySpecification: {{PointInTimeRecoveryEnabled: true}}
      SSESpecification: {{SSEEnabled: true, KMSMasterKeyId: !GetAtt Key.Arn}}
      Tags: [{{Key: team, Value: !FindInMap [Teams, !Ref Stage, Name]}}]
  Audit:
    Type: AWS::Serverless::SimpleTable
    Condition: IsProd
    Properties: {{PrimaryKey: {{Name: at, Type: Number}}}}
  Worker:
    Type: AWS::Lambda::Function
    Properties: {{Role: !ImportValue elsewhere}}
"""
DESCRIPTION = {
    "TableName": "birds",
    "TableStatus": "ACTIVE",
    "AttributeDefinitions": [{"AttributeName": n, "AttributeType": "S"} for n in ("id", "ring")],
    "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
    "ProvisionedThroughput": {"ReadCapacityUnits": 0, "WriteCapacityUnits": 0},
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by-ring",
            "IndexStatus": "ACTIVE",
            "KeySchema": [{"AttributeName": "ring", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": "ALL"},
            "ProvisionedThroughput": {"ReadCapacityUnits": 0, "WriteCapacityUnits": 0},
        }
    ],
}
BIRD = {"id": {"S": "wren"}, "ring": {"S": "A1"}}


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        path = tmp_path / "seed" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))
        return path

    return save


def reader(**supplied):
    return DefinitionReader(supplied, "us-east-1")


async def test_a_template_brings_a_tables_settings_along(store, save):
    save("Parcels.csv", "id\np1\n")
    name = "parcels-dev-us-east-1"
    assert await seed(store, save("template.yaml", TEMPLATE).parent, reader()) == {name: 1}
    table = (await store.call("DescribeTable", TableName=name))["Table"]
    assert table["ProvisionedThroughput"]["ReadCapacityUnits"] == 7
    assert table["StreamSpecification"]["StreamViewType"] == "KEYS_ONLY"
    tags = await store.call("ListTagsOfResource", ResourceArn=table["TableArn"])
    assert tags["Tags"] == [{"Key": "team", "Value": "No"}]
    expiry = await store.call("DescribeTimeToLive", TableName=name)
    assert expiry["TimeToLiveDescription"]["AttributeName"] == "gone"
    backups = await store.call("DescribeContinuousBackups", TableName=name)
    recovery = backups["ContinuousBackupsDescription"]["PointInTimeRecoveryDescription"]
    assert recovery["PointInTimeRecoveryStatus"] == "ENABLED"


def test_a_parameter_decides_conditions(save):
    parcels, audit = reader(Stage="prod").read(save("template.yaml", TEMPLATE))
    assert "StreamSpecification" not in parcels.members
    assert audit.name == "Audit"
    assert audit.members["AttributeDefinitions"] == [{"AttributeName": "at", "AttributeType": "N"}]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("!Ref AWS::StackName", "AWS::StackName"),
        ("!ImportValue shared-name", "shared-name"),
        ("!GetAtt Other.Name", "Other.Name"),
        ("'{{resolve:ssm:table}}'", "ssm:table"),
    ],
)
def test_what_the_file_does_not_settle_is_named_and_can_be_given(save, written, name):
    text = TEMPLATE.replace('!Sub "parcels-${Stage}-${AWS::Region}"', written)
    path = save("template.yaml", text)
    with pytest.raises(FileError, match=f"--parameter '{name}=VALUE'"):
        reader().read(path)
    assert reader(**{name: "given"}).read(path)[0].name == "given"


def test_a_global_table_is_its_local_replica(save):
    text = f"""
Resources:
  World:
    Type: AWS::DynamoDB::GlobalTable
    Properties:{KEY}
      WriteProvisionedThroughputSettings: {{WriteCapacityAutoScalingSettings: {{MinCapacity: 4}}}}
      Replicas:
        - {{Region: eu-west-1, ReadProvisionedThroughputSettings: {{ReadCapacityUnits: 1}}}}
        - {{Region: us-east-1, ReadProvisionedThroughputSettings: {{ReadCapacityUnits: 2}}}}
"""
    (table,) = reader().read(save("world.yml", text))
    assert table.members["ProvisionedThroughput"] == {
        "ReadCapacityUnits": 2,
        "WriteCapacityUnits": 4,
    }


def test_serverless_variables_and_included_files(save, monkeypatch):
    monkeypatch.delenv("SUFFIX", raising=False)
    table = "Resources:\n  T:\n    Type: AWS::DynamoDB::Table\n    Properties:\n"
    save(
        "db.yml",
        f"{table}      TableName: ${{self:custom.name}}{KEY}      BillingMode: PAY_PER_REQUEST",
    )
    path = save(
        "serverless.yml",
        dedent("""
            service: shop
            provider: {name: aws, stage: "${opt:stage, 'test'}"}
            custom:
              secret: ${ssm:/not/needed}
              test: {prefix: t}
              live: {prefix: l}
              name: ${self:custom.${sls:stage}.prefix}-${self:service}-${env:SUFFIX, 'a'}
            resources:
              - ${file(db.yml)}
        """),
    )
    assert reader().read(path)[0].name == "t-shop-a"
    assert reader(stage="live", SUFFIX="b").read(path)[0].name == "l-shop-b"


async def test_cdks_output_folder(store, save):
    save("cdk.out", {"version": "36"})
    save("manifest.json", {"artifacts": {}})
    resources = {"Notes1A2B": {"Type": "AWS::Serverless::SimpleTable"}}
    folder = save("App.template.json", {"Resources": resources}).parent
    assert await seed(store, folder, reader()) == {"Notes1A2B": 0}


async def test_cdks_stages_are_read_and_must_not_clash(store, save):
    template = {"Resources": {"Notes": {"Type": "AWS::Serverless::SimpleTable"}}}
    folder = save("cdk.out", {"version": "36"}).parent
    save("assembly-Dev/Data.template.json", template)
    assert await seed(store, folder, reader()) == {"Notes": 0}
    save("assembly-Live/Data.template.json", template)
    with pytest.raises(FileError, match="Notes more than once"):
        await seed(store, folder, reader())
    with pytest.raises(FileError, match="Notes more than once"):
        reader().read_one(folder, "Notes")


def test_a_description_may_show_a_limit_that_was_removed(save):
    limits = {"MaxReadRequestUnits": -1, "MaxWriteRequestUnits": 5}
    (table,) = reader().read(save("birds.json", DESCRIPTION | {"OnDemandThroughput": limits}))
    assert table.members["OnDemandThroughput"] == {"MaxWriteRequestUnits": 5}


async def test_vector_indexes_come_along(store, save):
    table = vector_table(BY_SHOP)
    template = {"Resources": {"T": {"Type": "AWS::DynamoDB::Table", "Properties": table}}}
    await seed(store, save("template.json", template), reader())
    described = await store.call("DescribeTable", TableName="things")
    (again,) = reader().read(save("described.json", described))
    assert again.members["VectorIndexes"] == [BY_SHOP]


def test_a_global_table_keeps_its_on_demand_limits(save):
    text = f"""
Resources:
  World:
    Type: AWS::DynamoDB::GlobalTable
    Properties:{KEY}
      BillingMode: PAY_PER_REQUEST
      WriteOnDemandThroughputSettings: {{MaxWriteRequestUnits: 8}}
      Replicas: [{{Region: us-east-1, ReadOnDemandThroughputSettings: {{MaxReadRequestUnits: 7}}}}]
"""
    (table,) = reader().read(save("world.yml", text))
    limits = {"MaxReadRequestUnits": 7, "MaxWriteRequestUnits": 8}
    assert table.members["OnDemandThroughput"] == limits


def test_a_serverless_file_that_cannot_be_read_settles_nothing(save):
    save("names.js", "module.exports.table = () => 'orders';")
    properties = f"""
      TableName: ${{file(names.js):table}}-${{file(absent.yml):end, self:custom.ends.1}}{KEY}
      BillingMode: PAY_PER_REQUEST
      TimeToLiveSpecification:
        AttributeName: gone
        Enabled: ${{strToBool(${{opt:expire, 'true'}})}}
"""
    table = f"\n  T:\n    Type: AWS::DynamoDB::Table\n    Properties:{properties}"
    top = "service: shop\ncustom: {ends: [a, b]}\nresources:\n Resources:"
    path = save("serverless.yml", top + table)
    with pytest.raises(FileError, match=r"--parameter 'file\(names.js\):table=VALUE'"):
        reader().read(path)
    (table,) = reader(**{"file(names.js):table": "orders"}).read(path)
    assert (table.name, table.expiry_attribute) == ("orders-b", "gone")


async def test_a_dump_folder_has_a_description_and_items(store, save):
    folder = save("birds/schema.json", {"Table": DESCRIPTION}).parents[1]
    save("birds/data/0001.json", {"Count": 1, "Items": [BIRD], "ScannedCount": 1})
    assert await seed(store, folder, reader()) == {"birds": 1}
    assert (await store.call("Scan", TableName="birds", IndexName="by-ring"))["Items"] == [BIRD]


async def test_a_workbench_model_has_tables_and_their_items(store, save):
    def keyed(name):
        return {"KeyAttributes": {"PartitionKey": {"AttributeName": name, "AttributeType": "S"}}}

    index = keyed("ring") | {"IndexName": "by-ring", "Projection": {"ProjectionType": "ALL"}}
    birds = keyed("id") | {"TableName": "birds", "GlobalSecondaryIndexes": [index]}
    birds |= {"TableData": [BIRD], "TableFacets": [{"TableData": [BIRD, {"id": {"S": "owl"}}]}]}
    model = {"ModelName": "m", "DataModel": [birds, keyed("id") | {"TableName": "nests"}]}
    assert await seed(store, save("model.json", model), reader()) == {"birds": 2, "nests": 0}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", [BIRD], "it seems to hold items"),
        ("a.yaml", "just: settings", "it defines no table"),
        ("a.yaml", "Resources:\n  - [", "line 2: not valid YAML"),
        ("a.yaml", "Resources: [1]", "wrong shape"),
        ("a.yaml", TEMPLATE.replace("Default: dev", "Default: !Ref Stage"), "refers to itself"),
        ("a.yaml", TEMPLATE.replace("KeyType: HASH", "KeyType: MAIN"), "KeyType"),
        ("a.yaml", TEMPLATE.replace("!Ref Units", "!Length [1]"), "Fn::Length"),
        ("a.yaml", TEMPLATE.replace("Enabled: True", "Enabled: sure"), "Enabled"),
        ("a.yaml", "Resources: {Fn::ForEach::T: [n, [a], {T: AWS::DynamoDB::Table}]}", "a loop"),
    ],
    ids=range(9),
)
def test_a_refusal_says_what_the_file_is(save, name, content, message):
    with pytest.raises(FileError, match=message):
        reader().read(save(name, content))


def test_an_environment_variable_that_refers_to_itself_is_refused(save, monkeypatch):
    monkeypatch.setenv("TABLES", "${env:TABLES}")
    with pytest.raises(FileError, match="refers to itself"):
        reader().read(save("serverless.yml", "service: shop\nresources: ${env:TABLES}"))
