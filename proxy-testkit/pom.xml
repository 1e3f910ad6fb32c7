<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.respool</groupId>
    <artifactId>respool</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>proxy-testkit</artifactId>
  <description>A proxy for tests, which checks as it closes that it met no internal error and has come back to rest</description>

  <dependencies>
    <dependency>
      <groupId>io.respool</groupId>
      <artifactId>proxy-core</artifactId>
    </dependency>
    <dependency>
      <groupId>io.respool</groupId>
      <artifactId>testkit</artifactId>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-api</artifactId>
    </dependency>
  </dependencies>
</project>
