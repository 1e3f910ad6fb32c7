<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.respool</groupId>
    <artifactId>respool</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>system-tests</artifactId>
  <description>The proxy's promises, tested from outside against real servers</description>

  <properties>
    <!-- These tests mostly wait, so that many JVMs run them side by side. -->
    <forkCount>4</forkCount>
  </properties>

  <dependencies>
    <dependency>
      <groupId>io.respool</groupId>
      <artifactId>proxy-core</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>io.respool</groupId>
      <artifactId>proxy-testkit</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <systemPropertyVariables>
            <!-- Counts every buffer, for LeakCheck. -->
            <io.netty.customResourceLeakDetector>io.netty.util.LeakPresenceDetector</io.netty.customResourceLeakDetector>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- bin/test quick: the main test of each feature. -->
    <profile>
      <id>quick</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <configuration>
              <includes>
                <include>*DifferentialTest,!TopologyDifferentialTest</include>
                <include>AuthTest,BlockingTest,ClientStateTest,IsolationTest,PoolTest,ProtocolTest</include>
                <include>PubSubTest,ScriptTest,TrackingTest,TransactionTest,WatchTest,ClusterTest</include>
              </includes>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- A second pass with four event loops. It leaves out the tests that set their own number, and the long loads. -->
    <profile>
      <id>several-workers</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <executions>
              <execution>
                <id>several-workers</id>
                <goals>
                  <goal>test</goal>
                </goals>
                <configuration>
                  <reportNameSuffix>4-workers</reportNameSuffix>
                  <environmentVariables>
                    <RESPOOL_TEST_WORKERS>4</RESPOOL_TEST_WORKERS>
                  </environmentVariables>
                  <excludes>
                    <exclude>**/history/*,**/trial/*,**/simulation/**</exclude>
                    <exclude>BackpressureTest,FootprintTest,ScaleTest</exclude>
                  </excludes>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- With -Dnewest.server=PATH, a pass on that server, of the tests that depend most on how a server behaves. -->
    <profile>
      <id>newest-server</id>
      <activation>
        <property>
          <name>newest.server</name>
        </property>
      </activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <executions>
              <execution>
                <id>newest-server</id>
                <goals>
                  <goal>test</goal>
                </goals>
                <configuration>
                  <reportNameSuffix>newest-server</reportNameSuffix>
                  <environmentVariables>
                    <REDIS_SERVER>${newest.server}</REDIS_SERVER>
                  </environmentVariables>
                  <includes>
                    <include>*DifferentialTest,*Database*Test,AuthTest,MinimalAclTest,RefusedCommandTest</include>
                    <include>BlockingTest,ClientStateTest,ProtocolTest,PubSubTest,QueueTest,ScriptTest</include>
                    <include>TrackingTest,TransactionTest,WaitTest,WatchTest,ClusterTest,RedisFaultsTest</include>
                  </includes>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
